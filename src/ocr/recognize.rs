//! The recognition network: from an image of one line to its characters, each with its rivals.

use std::{num::NonZeroUsize, sync::Arc};

use fast_image_resize::FilterType;
use image::RgbImage;
use lru::LruCache;
use parking_lot::Mutex;
use rten_tensor::{NdTensor, prelude::*};
use sha2::{Digest, Sha256};

use super::network::{Job, engine_failure, to_tensor};
use crate::{error::Result, picture::resize};

pub(super) const INPUT_HEIGHT_PX: u32 = 48;
pub(super) const MAX_INPUT_WIDTH_PX: u32 = 4000;
/// The width that one step of the output stands for.
const STEP_PX: u32 = 8;
const BLANK: usize = 0;
const LEAST_RIVAL_CHANCE: f32 = 0.0005;
const MAX_CANDIDATES: usize = 6;
const REMEMBERED_LINES: NonZeroUsize = NonZeroUsize::new(4000).unwrap();

#[derive(Clone, Debug)]
pub(super) struct Character {
    /// The likeliest first, with their chances. Never empty.
    pub candidates: Vec<(char, f32)>,
    /// Roughly where its middle is.
    pub x: f32,
    /// That a space comes before it.
    pub chance_of_space: f32,
}

impl Character {
    pub fn char(&self) -> char {
        self.candidates[0].0
    }

    pub fn chance(&self) -> f32 {
        self.candidates[0].1
    }
}

pub(super) fn total_chance(characters: &[Character]) -> f32 {
    characters.iter().map(Character::chance).sum()
}

pub(super) fn mean_chance(characters: &[Character]) -> f32 {
    total_chance(characters) / characters.len().max(1) as f32
}

/// What the network said of each input, by its hash. Successive screens share most of their lines.
pub(super) struct Memory(Mutex<LruCache<[u8; 32], Vec<Character>>>);

impl Default for Memory {
    fn default() -> Self {
        Self(Mutex::new(LruCache::sparse(REMEMBERED_LINES)))
    }
}

pub(super) struct Recognizer {
    model: rten::Model,
    /// By class: the blank, the model's dictionary, then a space.
    alphabet: Vec<char>,
    memory: Arc<Memory>,
}

impl Recognizer {
    pub fn new(model: rten::Model, memory: Arc<Memory>) -> Result<Self> {
        let dictionary = model
            .metadata()
            .get("character")
            .ok_or_else(|| engine_failure("no dictionary"))?;
        let mut alphabet = vec![' '];
        alphabet.extend(
            dictionary
                .lines()
                .map(|line| line.chars().next().unwrap_or(' ')),
        );
        alphabet.push(' ');
        Ok(Self {
            model,
            alphabet,
            memory,
        })
    }

    /// Reads a line as it is in the picture. Positions are in its pixels.
    pub fn read_crop(&self, crop: &RgbImage, job: &Job) -> Result<Vec<Character>> {
        let width = (crop.width() * INPUT_HEIGHT_PX / crop.height()).clamp(16, MAX_INPUT_WIDTH_PX);
        let input = resize(crop, (width, INPUT_HEIGHT_PX), FilterType::CatmullRom);
        let mut characters = self.read(&input, job)?;
        for character in &mut characters {
            character.x *= crop.width() as f32 / width as f32;
        }
        Ok(characters)
    }

    /// `input` must be [`INPUT_HEIGHT_PX`] tall.
    pub fn read(&self, input: &RgbImage, job: &Job) -> Result<Vec<Character>> {
        let hash = Sha256::digest(input.as_raw()).into();
        if let Some(known) = self.memory.0.lock().get(&hash) {
            return Ok(known.clone());
        }
        let size = (
            input.width().next_multiple_of(STEP_PX) as usize,
            INPUT_HEIGHT_PX as usize,
        );
        let fill = input[(input.width() - 1, 0)].0;
        let steps: NdTensor<f32, 3> = job.infer(&self.model, to_tensor(input, size, fill))?;
        let classes = steps.size(2);
        let characters = self.decode(steps.into_data().chunks_exact(classes));
        self.memory.0.lock().put(hash, characters.clone());
        Ok(characters)
    }

    /// Greedy CTC. A character that spans several steps has the rivals of its clearest.
    fn decode<'a>(&self, steps: impl Iterator<Item = &'a [f32]>) -> Vec<Character> {
        let space = self.alphabet.len() - 1;
        let mut characters: Vec<Character> = Vec::new();
        let mut previous = BLANK;
        let mut chance_of_space = 0.0_f32;
        for (step, chances) in steps.enumerate() {
            let ranked = likeliest(chances);
            let class = ranked.first().map_or(BLANK, |(class, _)| *class);
            chance_of_space = chance_of_space.max(chances[space]);
            let is_repeat = std::mem::replace(&mut previous, class) == class;
            if class == BLANK || class == space {
                continue;
            }
            let visible = ranked
                .into_iter()
                .filter(|(class, _)| ![BLANK, space].contains(class));
            let candidates: Vec<_> = visible
                .map(|(it, chance)| (self.alphabet[it], chance))
                .collect();
            match characters.last_mut().filter(|_| is_repeat) {
                Some(last) => {
                    last.x += STEP_PX as f32 / 2.0;
                    if candidates[0].1 > last.chance() {
                        last.candidates = candidates;
                    }
                }
                None => {
                    let x = (step as f32 + 0.5) * STEP_PX as f32;
                    characters.push(Character {
                        candidates,
                        x,
                        chance_of_space,
                    });
                }
            }
            chance_of_space = 0.0;
        }
        characters
    }
}

fn likeliest(chances: &[f32]) -> Vec<(usize, f32)> {
    const CHUNK: usize = 32;
    let mut ranked = Vec::new();
    for (start, chunk) in (0..).step_by(CHUNK).zip(chances.chunks(CHUNK)) {
        // Nearly every chunk has none, and a test with no early exit can use SIMD.
        if chunk
            .iter()
            .fold(false, |any, chance| any | (*chance >= LEAST_RIVAL_CHANCE))
        {
            ranked.extend(
                (start..)
                    .zip(chunk.iter().copied())
                    .filter(|it| it.1 >= LEAST_RIVAL_CHANCE),
            );
        }
    }
    ranked.sort_by(|a, b| b.1.total_cmp(&a.1));
    ranked.truncate(MAX_CANDIDATES);
    ranked
}
