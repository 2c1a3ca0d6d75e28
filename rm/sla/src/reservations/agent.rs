//! Placing a definition's stages in the room that is free.
//!
//! As YARN's greedy agent does, it works from one end of the window, in waves that have as many
//! gangs as fit. It is written for the deadline's end; for the arrival's, time is mirrored.

use ryarn_conf::Resource;

use super::timeline::{Effort, Timeline};
use super::{Interpreter, Piece, Refusal, Stage};

/// The most waves in one reservation, which keeps its record small.
const MOST_WAVES: usize = 1000;

/// The room for one definition.
pub(super) struct Agent<'a> {
    pub free: Timeline,
    /// 1 for each type that the scheduler counts, and 0 for the others.
    pub counted: Resource,
    pub effort: &'a mut Effort,
}

type Waves = Option<Vec<Piece>>;

impl Agent<'_> {
    /// The waves that meet the stages within a span, as late as they can be.
    pub fn place_late(
        &mut self,
        interpreter: Interpreter,
        stages: &[Stage],
        (from_ms, to_ms): (i64, i64),
    ) -> Result<Waves, Refusal> {
        match interpreter {
            Interpreter::Any => {
                let mut tries = stages.rchunks(1);
                let waves =
                    tries.find_map(|one| self.place_all(one, from_ms, to_ms, false).transpose());
                waves.transpose()
            }
            Interpreter::All => self.place_all(stages, from_ms, to_ms, false),
            Interpreter::Order => self.place_all(stages, from_ms, to_ms, true),
            Interpreter::OrderNoGap => self.place_without_gap(stages, from_ms, to_ms),
        }
    }

    /// The same, as early as they can be.
    pub fn place_early(
        &mut self,
        interpreter: Interpreter,
        stages: &[Stage],
        (from_ms, to_ms): (i64, i64),
    ) -> Result<Waves, Refusal> {
        let free = Timeline::of(self.free.backwards(from_ms, to_ms).map(Piece::mirrored));
        let stages: Vec<_> = stages.iter().rev().copied().collect();
        let mut mirrored = Agent { free, counted: self.counted, effort: self.effort };
        let waves = mirrored.place_late(interpreter, &stages, (-to_ms, -from_ms))?;
        Ok(waves.map(|waves| waves.into_iter().map(Piece::mirrored).collect()))
    }

    /// A gap is closed by having the later stages end that much sooner.
    fn place_without_gap(
        &mut self,
        stages: &[Stage],
        from_ms: i64,
        mut to_ms: i64,
    ) -> Result<Waves, Refusal> {
        while let Some(waves) = self.place_all(stages, from_ms, to_ms, true)? {
            let used: Vec<_> = Timeline::of(waves.iter().copied()).pieces().collect();
            let gaps = used.windows(2).map(|pair| pair[1].from_ms - pair[0].to_ms);
            match gaps.max().filter(|&gap_ms| gap_ms > 0).zip(used.last()) {
                Some((gap_ms, last)) => to_ms = last.to_ms - gap_ms,
                None => return Ok(Some(waves)),
            }
        }
        Ok(None)
    }

    /// Leaves the free room as it was.
    fn place_all(
        &mut self,
        stages: &[Stage],
        from_ms: i64,
        mut to_ms: i64,
        is_ordered: bool,
    ) -> Result<Waves, Refusal> {
        let (mut waves, mut is_met) = (Vec::new(), true);
        for stage in stages.iter().rev() {
            is_met = is_met && self.place_stage(stage, from_ms, to_ms, &mut waves)?;
            to_ms = waves.last().filter(|_| is_ordered).map_or(to_ms, |wave| wave.from_ms);
        }
        for wave in &waves {
            self.free.update(wave.from_ms, wave.to_ms, |free| free + wave.amount);
        }
        Ok(is_met.then_some(waves))
    }

    /// Adds a stage's waves, the latest first, and says whether they meet it.
    fn place_stage(
        &mut self,
        stage: &Stage,
        from_ms: i64,
        mut to_ms: i64,
        waves: &mut Vec<Piece>,
    ) -> Result<bool, Refusal> {
        let (gang, mut left) =
            (stage.size.times(stage.concurrency), stage.containers / stage.concurrency);
        while left > 0 {
            let Some((end_ms, fitting)) =
                self.latest_room(&gang, stage.duration_ms, from_ms, to_ms)?
            else {
                return Ok(false);
            };
            if waves.len() == MOST_WAVES {
                return Err(Refusal::TooIntricate);
            }
            let (start_ms, amount) = (end_ms - stage.duration_ms, gang.times(fitting.min(left)));
            self.effort.spend(self.free.update(start_ms, end_ms, |free| free - amount))?;
            waves.push(Piece { from_ms: start_ms, to_ms: end_ms, amount });
            (left, to_ms) = (left - fitting.min(left), end_ms);
        }
        Ok(true)
    }

    /// The end of the last stretch with room for a gang, and how many gangs it has room for.
    fn latest_room(
        &mut self,
        gang: &Resource,
        duration_ms: i64,
        from_ms: i64,
        to_ms: i64,
    ) -> Result<Option<(i64, i64)>, Refusal> {
        let needed = gang.zip_with(self.counted, |amount, counted| amount * counted);
        let (mut end_ms, mut fitting) = (to_ms, i64::MAX);
        for step in self.free.backwards(from_ms, to_ms) {
            self.effort.spend(1)?;
            let shares = step.amount.0.into_iter().zip(needed.0);
            fitting =
                shares.filter_map(|(free, one)| free.checked_div(one)).fold(fitting, i64::min);
            if fitting < 1 {
                (end_ms, fitting) = (step.from_ms, i64::MAX);
            } else if end_ms - step.from_ms >= duration_ms {
                return Ok(Some((end_ms, fitting)));
            }
        }
        Ok(None)
    }
}
