//! Runs a decoder as a process of its own, which can crash, or be ended, without harm to this one.

use std::{
    io::{self, BufReader, Read, Write},
    process::{ChildStdout, Command, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use bytes::Bytes;

use crate::platform;

/// For each run of a decoder.
pub const TIME_LIMIT: Duration = Duration::from_secs(30);
/// What a decoder has not reached by then is named in the report.
pub(super) const TIME_FOR_SCANNING: Duration = Duration::from_secs(20);
/// For a thread that decodes, since PDFs and SVGs nest deeply.
pub(super) const STACK_BYTES: usize = 32 << 20;
const MAX_COMPLAINT_BYTES: u64 = 4096;

pub(super) struct Finished<T> {
    pub output: io::Result<T>,
    /// The start of its standard error.
    pub complaints: String,
}

#[derive(Debug)]
pub(super) enum Stopped {
    NotStarted(io::Error),
    OutOfTime,
}

/// Blocks until `read` has returned and the process has gone.
pub(super) fn run<T: Send + 'static>(
    mut command: Command,
    input: Vec<Bytes>,
    time_limit: Duration,
    read: impl FnOnce(BufReader<ChildStdout>) -> io::Result<T> + Send + 'static,
) -> Result<Finished<T>, Stopped> {
    platform::without_window(&mut command);
    command.stdin(Stdio::piped());
    command.stdout(Stdio::piped());
    command.stderr(Stdio::piped());
    let mut child = command.spawn().map_err(Stopped::NotStarted)?;
    let mut stdin = child.stdin.take().expect("it is piped");
    let stdout = child.stdout.take().expect("it is piped");
    let mut stderr = child.stderr.take().expect("it is piped");

    thread::spawn(move || input.iter().try_for_each(|part| stdin.write_all(part)));
    let reading = thread::spawn(move || read(BufReader::new(stdout)));
    let (sender, receiver) = mpsc::channel();
    thread::spawn(move || {
        let mut start = Vec::new();
        let _ = (&mut stderr)
            .take(MAX_COMPLAINT_BYTES)
            .read_to_end(&mut start);
        let _ = io::copy(&mut stderr, &mut io::sink());
        let output = reading.join();
        let _ = sender.send(Finished {
            output: output.unwrap_or_else(|_| Err(io::ErrorKind::InvalidData.into())),
            complaints: String::from_utf8_lossy(&start).trim().into(),
        });
    });

    let finished = receiver.recv_timeout(time_limit);
    // Both fail only for a process that has gone already.
    let _ = child.kill();
    let _ = child.wait();
    finished.map_err(|_| Stopped::OutOfTime)
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn shell(script: &str, input: &'static str, millis: u64) -> Result<Finished<String>, Stopped> {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        run(
            command,
            vec![input.into()],
            Duration::from_millis(millis),
            io::read_to_string,
        )
    }

    #[test]
    fn output_and_complaints_come_back_however_much_it_complains() {
        let finished = shell("yes no | head -c 300000 >&2; cat", "in", 60_000).unwrap();
        assert_eq!(finished.output.unwrap(), "in");
        assert!(finished.complaints.starts_with("no\nno") && finished.complaints.len() < 5000);
    }

    #[test]
    fn one_that_spins_is_ended() {
        assert!(matches!(
            shell("while :; do :; done", "", 50),
            Err(Stopped::OutOfTime)
        ));
    }
}
