//! Reads the facts that planning needs: those of a tree, and those of this machine.

pub mod archives;
pub mod cuda;
pub mod machine;
pub mod tools;
pub mod tree;
