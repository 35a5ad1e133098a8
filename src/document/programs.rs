//! The programs that decode: this one, and ffmpeg.

use std::{collections::BTreeMap, path::PathBuf, process::Command};

/// All that a decoder sees of the caller's environment. They lead it to libraries and fonts.
const PASSED_VARIABLES: [&str; 4] = ["PATH", "HOME", "USERPROFILE", "SYSTEMROOT"];

#[derive(Clone)]
pub struct Programs {
    own: PathBuf,
    variables: BTreeMap<String, String>,
}

impl Programs {
    /// `own` is the pi-vision binary, and `variables` the caller's environment.
    pub fn new(own: PathBuf, variables: &BTreeMap<String, String>) -> Self {
        // Windows spells them in any case. Of two spellings, that in capitals comes last, and wins.
        let variables = variables
            .iter()
            .rev()
            .map(|(name, value)| (name.to_uppercase(), value.clone()));
        let passed = variables.filter(|(name, _)| PASSED_VARIABLES.contains(&name.as_str()));
        Self {
            own,
            variables: passed.collect(),
        }
    }

    pub(super) fn own(&self) -> Command {
        self.command(self.own.clone())
    }

    /// `None` if it is not on the caller's PATH. A relative entry there is not searched.
    pub(super) fn ffmpeg(&self) -> Option<Command> {
        let folders = std::env::split_paths(self.variables.get("PATH")?);
        let absolute = std::env::join_paths(folders.filter(|it| it.is_absolute())).ok()?;
        let found = which::which_in_global("ffmpeg", Some(absolute))
            .ok()?
            .next()?;
        Some(self.command(found))
    }

    fn command(&self, program: PathBuf) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(&self.variables);
        command
    }
}
