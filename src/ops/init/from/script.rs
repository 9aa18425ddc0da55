//! Reads the commands of a shell script in order, without running any.

use std::collections::BTreeMap;

use super::control_flow::ControlFlow;
use super::expand::{Field, ShellVariables};
use super::flags;
use super::git::{Checkouts, last_name};
use super::setup::{Located, Setup};
use super::shell::{self, Joint, Part, ShellCommand, Word};
use crate::base::secrets::{is_secret_name, seal_variable};
use crate::base::values::{InvalidValue, regex};
use crate::knowledge::packages::Package;
use crate::knowledge::questions::ConfigureQuestion;
use crate::knowledge::scripts::ScriptFacts;
use crate::wheel::WheelName;

/// Commands that change nothing in the wheel, or whose work tfbuild does anyway.
const HARMLESS: [&str; 11] =
    ["set", "echo", "printf", "yes", "true", "exit", "mkdir", "ls", "pwd", "date", "tee"];
/// Commands that run their arguments.
const WRAPPERS: [&str; 8] = ["env", "time", "sudo", "nohup", "nice", "exec", "bash", "sh"];

pub fn read(text: &str) -> Result<Setup, InvalidValue> {
    let commands = shell::parse(text)?;
    let pass = |last_configure| {
        let mut reader = ScriptReader { last_configure, ..ScriptReader::default() };
        let home = dirs::home_dir().map(|home| ("HOME".to_owned(), home.to_str().map(Into::into)));
        reader.shell.values.extend(home);
        commands.iter().for_each(|command| reader.command(command));
        reader
    };
    // Only the last ./configure before the build counts, so a first pass finds it.
    Ok(pass(pass(0).configures).finish())
}

#[derive(Default)]
struct ScriptReader {
    setup: Setup,
    shell: ShellVariables,
    checkouts: Checkouts,
    flow: ControlFlow,
    previous_program: String,
    /// Whether the previous command asks a question, so that what follows its `&&` may not run.
    previous_is_test: bool,
    /// How often ./configure has run before the build, and the number of the run that counts.
    configures: usize,
    last_configure: usize,
    is_configured: bool,
    is_built: bool,
    /// Whether the first build has been packaged, or another has begun.
    is_past_packaging: bool,
    /// The variables that tfbuild does not know: the line of each, and whether it is exported.
    others: BTreeMap<String, (usize, bool)>,
}

impl ScriptReader {
    fn command(&mut self, command: &ShellCommand) {
        self.flow.is_guarded = match command.joint {
            Joint::Sequence => false,
            Joint::Or => true,
            Joint::And => self.flow.is_guarded || self.previous_is_test,
            Joint::Pipe => self.flow.is_guarded,
        };
        let mut words =
            self.flow.after_keywords(&command.words, &mut self.checkouts, &mut self.setup.omissions);
        let mut assignments = Vec::new();
        while let Some((word, rest)) = words.split_first() {
            if assigned_name(word).is_some() {
                assignments.push(word);
            } else if !WRAPPERS.contains(&word.start())
                || rest.first().is_none_or(|next| next.start().starts_with('-'))
            {
                break;
            }
            words = rest;
        }
        match words.first().map(Word::start) {
            None => assignments.iter().for_each(|word| self.assign(word, false)),
            Some(keyword @ ("export" | "declare" | "typeset" | "readonly" | "local")) => {
                let is_exported = keyword == "export" || words.iter().any(|word| word.start() == "-x");
                words[1..].iter().for_each(|word| self.assign(word, is_exported));
            }
            Some(_) => return self.program(command, words, &assignments),
        }
        "export".clone_into(&mut self.previous_program);
        self.previous_is_test = false;
    }

    fn assign(&mut self, word: &Word, is_exported: bool) {
        let Some((name, appends)) = assigned_name(word) else {
            if let Some((_, exported)) = self.others.get_mut(word.start()) {
                *exported |= is_exported;
            }
            return;
        };
        let (line, mut parts) = (word.line, word.parts.clone());
        parts[0] = Part::Text(word.start().split_once('=').map_or("", |(_, value)| value).to_owned());
        if appends {
            parts.insert(
                0,
                Part::Variable {
                    name: name.to_owned(),
                    is_quoted: true,
                    fallback: Some(("-".into(), vec![])),
                },
            );
        }
        // A build has a clean environment, so `A_PATH=/a:$A_PATH` extends an empty list.
        let starts_list = name.ends_with("PATH") && !self.shell.values.contains_key(name);
        if starts_list {
            parts.retain(
                |part| !matches!(part, Part::Variable { name: own, fallback: None, .. } if own == name),
            );
        }
        let Field { text, unknown, .. } = self.shell.value(line, &parts);
        let text = if starts_list { text.trim_matches(':').to_owned() } else { text };
        let is_known = ScriptFacts::get().is_known(name);
        let is_secret = (is_known || is_secret_name(name)) && seal_variable(name, &text) != text;
        let problem = self.flow.doubt().or(unknown.as_deref()).or(is_secret.then_some(flags::SECRET));
        self.shell.values.insert(name.to_owned(), problem.is_none().then(|| text.clone()));

        let is_answer = ConfigureQuestion::all().iter().any(|each| each.variable == name);
        let after_configure = (self.is_configured && is_answer).then_some("it is set after ./configure");
        let too_late = self.is_built.then_some("it is set after the build").or(after_configure);
        match problem.or(too_late) {
            Some(why) if is_known || is_secret => {
                if self.flow.doubt().or(too_late).is_none() {
                    self.setup.variables.remove(name);
                }
                self.setup.omissions.add(line, name, why);
            }
            None if is_known => self.setup.set(name, &text, line),
            _ => {
                let was_exported = self.others.get(name).is_some_and(|(_, exported)| *exported);
                self.others.insert(name.to_owned(), (line, is_exported || was_exported));
            }
        }
    }

    fn program(&mut self, command: &ShellCommand, words: &[Word], assignments: &[&Word]) {
        let (line, fields) = (words[0].line, self.shell.fields(words));
        let Some((first, arguments)) = fields.split_first() else { return };
        // Only the last part of a path matters, as in `$HOME/bin/bazel` or `$(pwd)/configure`.
        let name = match (first.known(), words[0].parts.last()) {
            (Some(path), _) => last_name(path),
            (None, Some(Part::Text(end))) if end.contains('/') => last_name(end),
            (None, _) => "",
        };
        let may_be_python = name.is_empty() || name.starts_with("python");
        let is_configure = matches!(name, "configure" | "configure.py")
            || may_be_python && arguments.first().is_some_and(|script| script.text.ends_with("configure.py"));
        let is_bazel = regex!(r"^bazel(isk|-[0-9].*)?$").is_match(name);
        let previous = std::mem::replace(&mut self.previous_program, name.to_owned());
        let facts = ScriptFacts::get();
        let is_test = facts.test_commands.is_match(name);
        self.previous_is_test = is_test || arguments.iter().any(|argument| argument.text == "--version");
        let is_autoconf =
            is_configure && arguments.iter().any(|argument| facts.autoconf_options.is_match(&argument.text));
        // The rest of a broken line is taken for a command, and may hold a secret.
        let is_argument = command.follows_broken_line || regex!(r"^-|[=:@]").is_match(&first.text);
        let what = if name.is_empty() || is_argument { "a command" } else { name };
        // The `tee` after a build or a configure only keeps a log.
        let writes_file = !self.is_built
            && match name {
                "echo" | "printf" => command.writes_file,
                "tee" => !previous.starts_with("configure"),
                _ => false,
            };
        if let Some(why) = self.flow.doubt() {
            // A block has been listed as a whole.
            let is_listed = self.flow.is_in_skipped_block();
            if is_configure
                || is_bazel
                || name == "git"
                || !(is_listed || HARMLESS.contains(&name) && !writes_file)
            {
                self.setup.omissions.add(line, what, why);
            }
            return;
        }
        self.note_wheel(words);
        match name {
            _ if is_autoconf || (is_configure || is_bazel) && self.checkouts.is_in_other_project() => {
                self.setup.omissions.add(line, what, "it is for another project");
            }
            _ if is_configure => {
                self.configures += usize::from(!self.is_built);
                if self.configures < self.last_configure {
                    return self.setup.omissions.add(
                        line,
                        what,
                        "only the last one before the build is read",
                    );
                }
                self.is_configured = false;
                assignments.iter().for_each(|word| self.assign(word, true));
                self.is_configured = true;
                let accepts_defaults = previous == "yes";
                if command.has_input || command.joint == Joint::Pipe && !accepts_defaults {
                    let why = "tfbuild cannot tell which question each answers; put them under [configure]";
                    self.setup.omissions.add(line, "the answers on the input of ./configure", why);
                }
            }
            _ if is_bazel => self.bazel(line, arguments, assignments),
            "git" if self.is_built => self.setup.omissions.add(line, what, "it runs after the build"),
            "exit" => self.flow.exit(),
            _ if writes_file => {
                let why =
                    "it writes a file; use `tensorflow.patches`, or `bazel.flags` for lines of .bazelrc";
                self.setup.omissions.add(line, what, why);
            }
            "git" => self.checkouts.git(line, arguments, &mut self.setup),
            "cd" | "pushd" => {
                if name == "pushd" {
                    self.checkouts.save();
                }
                self.checkouts.enter(&arguments.last().cloned().unwrap_or_default());
            }
            "build_pip_package" | "build_pip_package.sh" => self.packaging(line, arguments),
            "popd" => self.checkouts.restore(),
            "unset" => {
                for variable in arguments {
                    self.shell.values.insert(variable.text.clone(), Some(String::new()));
                    if !self.is_configured && !self.is_built {
                        self.setup.variables.remove(&variable.text);
                    }
                }
            }
            "" => self.setup.omissions.add(line, what, first.unknown.as_deref().unwrap_or("it has no name")),
            // What a test guards is listed instead.
            _ if HARMLESS.contains(&name) || is_test => {}
            _ if is_argument => {
                let why =
                    "it may be the rest of the command above; remove any comment or blank line between them";
                self.setup.omissions.add(line, "this line", why);
            }
            _ => {
                let why = facts.left_out.commands.of(name).unwrap_or_default();
                self.setup.omissions.add(line, what, why);
            }
        }
    }

    fn bazel(&mut self, line: usize, arguments: &[Field], assignments: &[&Word]) {
        let Some(at) = arguments.iter().position(|field| field.text == "build") else {
            if !arguments
                .iter()
                .any(|field| ["clean", "shutdown", "version", "info"].contains(&field.text.as_str()))
            {
                self.setup.omissions.add(line, "bazel", "only `bazel build` is read");
            }
            return;
        };
        if self.is_built {
            self.is_past_packaging = true;
            return self.setup.omissions.add(
                line,
                "a second `bazel build`",
                "a recipe has one; give it a recipe of its own",
            );
        }
        assignments.iter().for_each(|word| self.assign(word, true));
        self.is_built = true;
        for option in flags::split(&arguments[..at]).0 {
            let why = "it is a startup option; use tfbuild's --work-dir or --bazelrc";
            self.setup.omissions.add(option.line, flags::name_of(&option), why);
        }
        let (found, targets) = flags::split(&arguments[at + 1..]);
        found.iter().for_each(|flag| flags::add(flag, &mut self.setup));
        let may_optimize =
            found.iter().chain(&targets).any(|word| word.text == "--config=opt" || word.unknown.is_some());
        if !may_optimize && let Some(unused) = self.setup.variables.remove("CC_OPT_FLAGS") {
            let why = "it has no effect without --config=opt; `target.cpu` chooses the processor";
            self.setup.omissions.add(unused.line, unused.name, why);
        }
        for target in targets {
            // Any other word may be relative to another folder, or be part of a secret.
            let not_label =
                (!flags::is_label(&target)).then_some("it is not a label from the top of the tree");
            match target.unknown.as_deref().or(not_label) {
                Some(why) => self.setup.omissions.add(target.line, "an argument of `bazel build`", why),
                None => self.setup.targets.push(Located::new(target.text, target.line)),
            }
        }
    }

    /// Reads the options of TensorFlow's packaging script.
    fn packaging(&mut self, line: usize, arguments: &[Field]) {
        if std::mem::replace(&mut self.is_past_packaging, true) {
            return self.setup.omissions.add(
                line,
                "build_pip_package",
                "a recipe makes only the first wheel",
            );
        }
        for (index, option) in arguments.iter().enumerate().filter(|(_, field)| field.text.starts_with('-')) {
            match (option.text.as_str(), arguments.get(index + 1).and_then(Field::known)) {
                ("--project_name", Some(name)) => self.setup.set("WHEEL_NAME", name, option.line),
                ("--src" | "--dst", _) => {}
                _ => {
                    let why = "tfbuild runs the packaging script itself; `wheel.name` renames the wheel";
                    self.setup.omissions.add(option.line, flags::name_of(option), why);
                }
            }
        }
    }

    fn note_wheel(&mut self, words: &[Word]) {
        let mut wheels = words.iter().filter_map(|word| {
            let Some(Part::Text(end)) = word.parts.last() else { return None };
            let value: WheelName = last_name(end).parse().ok()?;
            let project = regex!("_(cpu|gpu)$").replace(&value.distribution, "").into_owned();
            Package::named(&project).is_ok().then_some(Located { value, line: word.line })
        });
        // A wheel that is installed before the build is not its result.
        if let Some(wheel) = wheels.next().filter(|_| self.is_configured || self.is_built) {
            self.setup.wheel.get_or_insert(wheel);
        }
    }

    fn finish(mut self) -> Setup {
        for (name, (line, is_exported)) in &self.others {
            // A variable that only helps to write other values is in the recipe through them.
            if *is_exported || !self.shell.used.contains(name) {
                let why = ScriptFacts::get().left_out.variables.of(name).unwrap_or_default();
                self.setup.omissions.add(*line, name, why);
            }
        }
        self.setup
    }
}

/// The variable that a word sets, and whether it appends with `+=`.
fn assigned_name(word: &Word) -> Option<(&str, bool)> {
    let found = regex!(r"^([A-Za-z_][A-Za-z0-9_]*)(\+)?=").captures(word.start())?;
    Some((found.get(1)?.as_str(), found.get(2).is_some()))
}
