//! Times the picture pipeline: `cargo bench --bench prepare -- FILE...`.

use std::{env, fs, time::Instant};

use pi_vision::{
    config::Limits,
    document::{Opener, Programs},
    picture::{Picture, View},
};

const RUNS: usize = 9;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let limits = Limits::default();
    let programs = Programs::new(
        env!("CARGO_BIN_EXE_pi-vision").into(),
        &env::vars().collect(),
    );
    let opener = Opener { limits, programs };
    for file in env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
    {
        let bytes = bytes::Bytes::from(fs::read(&file)?);
        let (mut times, mut uploaded) = (Vec::new(), 0);
        for _ in 0..RUNS {
            let began = Instant::now();
            let picture = Picture::first_of(&opener.check(bytes.clone())?)?;
            let prepared = View::new(picture, limits.max_edge_px).prepared().await?;
            times.push(began.elapsed());
            uploaded = prepared
                .pieces
                .iter()
                .map(|piece| piece.upload.bytes().len())
                .sum();
        }
        times.sort();
        println!(
            "{file}: {} kB to {} kB in {:.0?}",
            bytes.len() / 1000,
            uploaded / 1000,
            times[RUNS / 2]
        );
    }
    Ok(())
}
