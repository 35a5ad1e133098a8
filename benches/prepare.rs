//! Times the picture pipeline: `cargo bench --bench prepare -- FILE...`.

use std::{env, fs, time::Instant};

use pi_vision::{
    config::Limits,
    picture::{Picture, View},
};

const RUNS: usize = 9;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let limits = Limits::default();
    for file in env::args()
        .skip(1)
        .filter(|argument| !argument.starts_with('-'))
    {
        let bytes = bytes::Bytes::from(fs::read(&file)?);
        let (mut times, mut uploaded) = (Vec::new(), 0);
        for _ in 0..RUNS {
            let began = Instant::now();
            let prepared = View::new(Picture::check(bytes.clone(), &limits)?, limits.max_edge_px)
                .prepared()
                .await?;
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
