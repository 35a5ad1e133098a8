//! Another program's command line, of which we know only a few options.

use std::{ffi::OsString, ops::Range};

#[derive(Clone)]
pub(super) struct Arguments(pub Vec<OsString>);

impl Arguments {
    /// Where the options end.
    pub fn end(&self) -> usize {
        let separator = self.0.iter().position(|argument| argument == "--");
        separator.unwrap_or(self.0.len())
    }

    pub fn has(&self, names: &[&str]) -> bool {
        let options = &self.0[..self.end()];
        options
            .iter()
            .any(|argument| names.iter().any(|name| argument == name))
    }

    /// Of an option that takes one value, in order, however each is written.
    pub fn values(&self, names: &[&str]) -> Vec<String> {
        self.find(names)
            .into_iter()
            .map(|(_, value)| value)
            .collect()
    }

    pub fn without(&self, names: &[&str]) -> Vec<OsString> {
        let mut rest = self.0.clone();
        for (span, _) in self.find(names).into_iter().rev() {
            rest.drain(span);
        }
        rest
    }

    fn find(&self, names: &[&str]) -> Vec<(Range<usize>, String)> {
        let options = &self.0[..self.end()];
        let mut found = Vec::new();
        let mut index = 0;
        while index < options.len() {
            let argument = options[index].to_string_lossy();
            let start = index;
            index += 1;
            if let Some(value) = options.get(index).filter(|_| names.contains(&&*argument)) {
                index += 1;
                found.push((start..index, value.to_string_lossy().into_owned()));
            } else if let Some(value) = names.iter().find_map(|name| attached(&argument, name)) {
                found.push((start..index, value.to_owned()));
            }
        }
        found
    }
}

/// `--name=value`, `-n=value` or `-nvalue`.
fn attached<'a>(argument: &'a str, name: &str) -> Option<&'a str> {
    let rest = argument.strip_prefix(name)?;
    let is_short = !name.starts_with("--") && !rest.is_empty();
    rest.strip_prefix('=').or(is_short.then_some(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_option_is_found_in_every_spelling_and_not_after_the_separator() {
        let line = "exec -c a=1 -cb=2 --config=c=3 --config d=4 --config-x y -- -c e=5";
        let arguments = Arguments(line.split(' ').map(OsString::from).collect());
        let names = ["-c", "--config"];
        assert_eq!(arguments.values(&names), ["a=1", "b=2", "c=3", "d=4"]);
        assert_eq!(
            arguments.without(&names),
            ["exec", "--config-x", "y", "--", "-c", "e=5"]
        );
    }
}
