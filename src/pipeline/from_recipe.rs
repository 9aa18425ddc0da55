//! Builds a recipe locally: fetches the source, plans the build, and runs the plan unless nothing has
//! changed.

use std::path::PathBuf;
use std::rc::Rc;

use super::job::BuildJob;
use super::{BuildHost, BuildStatus, ProbeCache, TreeSetup, doctor, inputs, placement};
use crate::base::digest;
use crate::base::error::Result;
use crate::base::event::{Event, Reporter};
use crate::base::finding::{Finding, FindingCode, Level};
use crate::base::stage::Stage;
use crate::host::store;
use crate::host::store::record::BuildRecord;
use crate::knowledge::tree::SourceTree;
use crate::plan;
use crate::plan::resolve::ResolvedBuild;
use crate::recipe::Recipe;
use crate::stages::{StageContext, source};

pub fn build(recipe: &Recipe, job: &mut BuildJob) -> Result<BuildStatus> {
    let (settings, options) = (job.session.settings, job.options);
    let home = settings.home();
    let host = BuildHost::probe_cached(recipe, None, &home, &mut job.session.probes.machines);
    let preliminary = host.resolve(recipe, None);
    let mut findings = host.obstacles(&preliminary);
    job.refuse_errors(&[&findings[..], &preliminary.notes.findings].concat())?;
    // Checking the machine is slower than detecting an unchanged build, so a repeat build defers it.
    let is_repeat = options.published.is_some() || (options.out.exists() && home.mirror().exists());
    if !is_repeat {
        findings.extend(examine_machine(&preliminary, job)?);
    }

    let (log, reporter) = (job.open_log()?, Rc::clone(&job.reporter));
    let context = job.context(&log, &reporter);
    job.enter(Stage::Source);
    let commit = source::acquire(&recipe.source, &context)?;
    job.outcome.commit = Some(commit.id.to_string());
    let tree = source::read_tree(&commit, &context)?;
    let host = BuildHost::probe_cached(recipe, Some(&tree), &home, &mut job.session.probes.machines);
    let build = host.resolve(recipe, Some(&tree));
    job.refuse_errors(&build.notes.findings)?;
    job.outcome.findings = [findings, build.notes.findings.clone()].concat();
    if is_unchanged(&build, &context, job)? {
        return Ok(BuildStatus::Unchanged);
    }
    if is_repeat {
        let findings = examine_machine(&build, job)?;
        job.outcome.findings.extend(findings);
    }

    job.session.lock_work_dir(&context.work, context.reporter)?;
    let result = run(&build, &tree, &context, job);
    job.session.end_build();
    result
}

fn run(
    build: &ResolvedBuild,
    tree: &SourceTree,
    context: &StageContext,
    job: &mut BuildJob,
) -> Result<BuildStatus> {
    // The process that held the lock on the work directory may have just built the same wheel.
    if is_unchanged(build, context, job)? {
        return Ok(BuildStatus::Unchanged);
    }
    for finding in job.outcome.findings.iter().filter(|finding| finding.level != Level::Fixed) {
        job.reporter.report(Event::Finding(finding.clone()));
    }
    store::work_dir::claim_for(&context.work, build.recipe.file())?;
    job.session.keep_server_alive()?;
    let (package, bazel) = (build.recipe.package, &build.tools.bazel.version);
    let mut placement = placement(package, bazel, job.work.clone(), context.settings, job.options)?;
    job.session.python_prefetch.wait_for(&build.tools.python, context)?;
    let _memory = job.reserve_memory(package, bazel, &mut placement)?;
    job.session.python_prefetch.start(build, tree, context);
    let gather =
        || Ok(inputs::gather(build, context, &mut ProbeCache::default())?.expect("every tool is installed"));
    let plan = plan::plan(build, &placement);
    job.tree_setup = Some(TreeSetup::new(build.recipe, &plan)?);
    job.execute(&plan.steps, &placement, context, &gather)
}

fn examine_machine(build: &ResolvedBuild, job: &mut BuildJob) -> Result<Vec<Finding>> {
    let findings = doctor::examine(Some(build), job.session.settings, &job.options.out);
    job.refuse_errors(&findings).map(|()| findings)
}

/// If the build is unchanged, also sets the outcome's files and log to those of the earlier build.
fn is_unchanged(build: &ResolvedBuild, context: &StageContext, job: &mut BuildJob) -> Result<bool> {
    let (options, probes) = (job.options, &mut job.session.probes);
    if options.until != Stage::Collect {
        return Ok(false);
    }
    let Some(inputs) = inputs::gather(build, context, probes)? else { return Ok(false) };
    let hash = digest::of_json(&inputs);
    let earlier_log = match build.recipe.bazel.targets.is_empty() {
        true => reuse_wheel(&inputs.variant, &hash, job),
        false => reuse_targets(&inputs.variant, &hash, job),
    };
    let Some(earlier_log) = earlier_log else { return Ok(false) };
    if context.work.edited().exists() {
        let message = format!("your edits in {} are not part of this build", context.work.tree().display());
        let help = "save them with `tfbuild diff`, and add the patch to `tensorflow.patches`";
        context.report_finding(Finding::warning(FindingCode::EditsLeftOut, message).help(help));
    }
    fs_err::remove_file(context.log.path())?;
    job.outcome.log = Some(earlier_log).filter(|log| log.exists());
    Ok(true)
}

/// Returns the log of the build that made the wheel, if there is a wheel with these inputs.
fn reuse_wheel(variant: &str, inputs_sha256: &str, job: &mut BuildJob) -> Option<PathBuf> {
    let published = job.options.published.clone().and_then(|wheel| {
        let record = BuildRecord::of(&wheel).filter(|record| record.matches_wheel(&wheel, inputs_sha256))?;
        Some((wheel, record))
    });
    let (wheel, record) =
        published.or_else(|| job.session.probes.records.find(&job.options.out, variant, inputs_sha256))?;
    job.set_wheel(&wheel, record.run.verified);
    Some(record.run.log)
}

/// Like [`reuse_wheel`], for the outputs of `bazel.targets`.
fn reuse_targets(variant: &str, inputs_sha256: &str, job: &mut BuildJob) -> Option<PathBuf> {
    let (path, record) = store::find_targets(&job.options.out, variant, inputs_sha256)?;
    job.outcome.files = record.files.iter().map(|file| path.with_file_name(&file.name)).collect();
    job.outcome.record = Some(path);
    Some(record.log)
}
