//! Picks the frames that differ most, in one pass that holds only a few at a time.
//!
//! A run of equal frames is a scene. When there are too many, the one that is worth least goes.
//! A scene is worth what no other shows: more if it holds still, and more if it comes and goes
//! over a screen that stays, as a toast does.

use std::{
    collections::{HashMap, VecDeque},
    time::Instant,
};

use super::{
    outline::Choice,
    pages::Pages,
    process::TIME_FOR_SCANNING,
    thumbnail::{Change, Thumbnail},
};

pub(super) const MAX_PICKED: usize = 8;

/// The newest scenes are held beside those that are picked, so that they can show their worth.
const ON_TRIAL: usize = 8;
/// How many scenes back a screen is recognised when it returns.
const MAX_REMEMBERED: usize = 32;

/// Long enough to be noticed. A scene that is shown for less counts for less.
const STEADY_MILLIS: f32 = 500.0;

pub(super) struct Frame<T> {
    pub thumbnail: Thumbnail,
    pub shown_for_millis: u32,
    pub content: T,
}

struct Scene<T> {
    id: usize,
    /// Its first frame, with the time of all of them.
    frame: Frame<T>,
    is_fleeting: bool,
}

pub(super) struct Picker<T> {
    most: usize,
    noise: u8,
    scenes: Vec<Scene<T>>,
    /// By the ids of an earlier and a later scene.
    changes: HashMap<(usize, usize), Change>,
    /// The last scenes, with their ids, whether or not they are still held.
    recent: VecDeque<(usize, Thumbnail)>,
    frames_seen: usize,
    deadline: Instant,
}

impl Choice {
    /// Whether these frames are to be read without any picking.
    pub(super) fn names_all_of(&self, frames: &Pages) -> bool {
        self.pages.is_some() && frames.len() <= self.budget.pictures.min(MAX_PICKED)
    }
}

impl<T> Picker<T> {
    /// Picks up to `most` frames. `noise` is how many levels compression may change a cell by.
    pub fn new(most: usize, noise: u8) -> Self {
        Self {
            most: most.clamp(1, MAX_PICKED),
            noise,
            scenes: Vec::new(),
            changes: HashMap::new(),
            recent: VecDeque::new(),
            frames_seen: 0,
            deadline: Instant::now() + TIME_FOR_SCANNING,
        }
    }

    pub fn has_time(&self) -> bool {
        self.scenes.is_empty() || Instant::now() < self.deadline
    }

    pub fn frames_seen(&self) -> usize {
        self.frames_seen
    }

    pub fn add(&mut self, frame: Frame<T>) {
        let id = self.frames_seen;
        self.frames_seen += 1;
        let change_from =
            |it: &Scene<T>| it.frame.thumbnail.change_to(&frame.thumbnail, self.noise);
        if let Some(current) = self.scenes.last_mut()
            && change_from(current).cells == 0
        {
            current.frame.shown_for_millis += frame.shown_for_millis;
            return;
        }
        let changes = self.scenes.iter().map(|it| ((it.id, id), change_from(it)));
        self.changes.extend(changes);
        self.mark_fleeting(id, &frame.thumbnail);
        self.recent.truncate(MAX_REMEMBERED);
        self.recent.push_front((id, frame.thumbnail.clone()));
        self.scenes.push(Scene {
            id,
            frame,
            is_fleeting: false,
        });
        if self.scenes.len() > MAX_PICKED + ON_TRIAL {
            self.drop_least_of(MAX_PICKED + 1);
        }
    }

    /// In order.
    pub fn finish(mut self) -> Vec<T> {
        while self.scenes.len() > self.most || self.changes.values().any(|it| it.cells == 0) {
            self.drop_least_of(self.scenes.len());
        }
        self.scenes.into_iter().map(|it| it.frame.content).collect()
    }

    /// Among the first `candidates`. Of equals, the later goes.
    fn drop_least_of(&mut self, candidates: usize) {
        let places = (0..candidates).rev();
        let least = places.min_by(|&a, &b| self.worth(a).total_cmp(&self.worth(b)));
        let least = least.expect("there are candidates");
        let twin = self
            .others(least)
            .min_by_key(|&other| self.change(least, other).cells);
        let twin = twin.expect("there is another scene");
        // A spinner or a pointer makes many scenes of what is one to the eye.
        let cells = self.scenes[least].frame.thumbnail.len();
        if self.change(least, twin).cells as usize <= cells / 200 {
            self.scenes[twin].frame.shown_for_millis += self.scenes[least].frame.shown_for_millis;
            self.scenes[twin].is_fleeting |= self.scenes[least].is_fleeting;
        }
        let dropped = self.scenes.remove(least).id;
        self.changes
            .retain(|&(a, b), _| a != dropped && b != dropped);
    }

    /// If a new scene is an earlier one again, marks those since that covered a small part of it.
    fn mark_fleeting(&mut self, id: usize, new: &Thumbnail) {
        let mut distances = self
            .recent
            .iter()
            .map(|(id, it)| (*id, it.change_to(new, self.noise).cells));
        let Some((_, last_step)) = distances.next() else {
            return;
        };
        let Some((returned_to, rest)) = distances.find(|(_, cells)| cells * 3 < last_step) else {
            return;
        };
        // Larger than a pointer, and smaller than a new screen.
        let cells = new.len() as u32;
        let covering = (rest * 3).max(cells / 500) + 1..=cells / 4;
        for scene in self
            .scenes
            .iter_mut()
            .filter(|scene| scene.id > returned_to)
        {
            scene.is_fleeting |= covering.contains(&self.changes[&(scene.id, id)].cells);
        }
    }

    fn worth(&self, place: usize) -> f32 {
        let scene = &self.scenes[place];
        let own_detail = self
            .others(place)
            .map(|other| self.change(place, other).shown[0]);
        let own_detail = own_detail.min().unwrap_or(0) as f32;
        let steadiness = (scene.frame.shown_for_millis as f32 / STEADY_MILLIS).clamp(0.25, 1.0);
        // By the logarithm, or a line of text would count for nothing beside a new screen.
        own_detail.ln_1p() * steadiness * if scene.is_fleeting { 2.0 } else { 1.0 }
    }

    fn others(&self, place: usize) -> impl Iterator<Item = usize> {
        (0..self.scenes.len()).filter(move |&other| other != place)
    }

    /// Between the scenes at two places, with what the first shows first.
    fn change(&self, first: usize, second: usize) -> Change {
        let (a, b) = (self.scenes[first].id, self.scenes[second].id);
        let mut change = self.changes[&(a.min(b), a.max(b))];
        if a > b {
            change.shown.reverse();
        }
        change
    }
}

#[cfg(test)]
mod tests {
    use image::{Rgba, RgbaImage};

    use super::*;

    /// Lines of specks, which stand for a page of text.
    fn screen(seed: u64) -> RgbaImage {
        let mut random = fastrand::Rng::with_seed(seed);
        RgbaImage::from_fn(64, 32, |_, y| {
            let level = if y % 8 < 4 && random.bool() { 0 } else { 255 };
            Rgba([level, level, level, 255])
        })
    }

    fn with_patch(
        mut frame: RgbaImage,
        (x, y): (i64, i64),
        (width, height): (u32, u32),
    ) -> RgbaImage {
        let patch = RgbaImage::from_pixel(width, height, Rgba([200, 40, 40, 255]));
        image::imageops::replace(&mut frame, &patch, x, y);
        frame
    }

    fn picked(frames: impl IntoIterator<Item = RgbaImage>) -> Vec<usize> {
        let mut picker = Picker::new(MAX_PICKED, 2);
        for (content, frame) in frames.into_iter().enumerate() {
            let thumbnail = Thumbnail::of(&frame);
            picker.add(Frame {
                thumbnail,
                shown_for_millis: 200,
                content,
            });
        }
        picker.finish()
    }

    #[test]
    fn each_state_is_picked_once_where_it_first_appears() {
        let error = with_patch(screen(1), (9, 9), (2, 2));
        assert_eq!(
            picked([screen(1), screen(1), error.clone(), error, screen(1)]),
            [0, 2]
        );
        assert_eq!(picked([screen(1), screen(1)]), [0]);
    }

    #[test]
    fn a_toast_outlasts_many_larger_changes_and_a_moving_pointer() {
        for toast_at in [12, 47, 131] {
            let frames = (0..150).map(|index| {
                let mut frame = screen(index as u64 / 10);
                if (toast_at..toast_at + 5).contains(&index) {
                    frame = with_patch(frame, (40, 24), (20, 6));
                }
                with_patch(frame, (index as i64 % 60, 13), (1, 1))
            });
            let picked = picked(frames);
            assert!(picked.len() == 8 && picked.is_sorted(), "{picked:?}");
            assert!(
                picked
                    .iter()
                    .any(|it| (toast_at..toast_at + 5).contains(it)),
                "{picked:?}"
            );
        }
    }

    #[test]
    fn screens_that_hold_still_come_before_the_scrolling_between_them() {
        let seeds = (0..8).flat_map(|stop| (0..12).map(move |step| stop * 100 + step.min(7)));
        let picked = picked(seeds.map(screen));
        assert_eq!(picked, Vec::from_iter((0..8).map(|stop| stop * 12 + 7)));
    }
}
