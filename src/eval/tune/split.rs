//! Dividing a suite's tasks into those that teach, those that choose, and those that judge.

use crate::text;

/// With fewer, no part has enough tasks to tell a gain from luck.
pub const MIN_TASKS: usize = 12;

/// The verdict rests on the test tasks alone, so they get a large share.
const TEST_PERCENT: usize = 40;
const MAX_TEST_TASKS: usize = 60;
/// Every promising revision is run on all of these, so they are few.
const VALIDATION_PERCENT: usize = 20;
const MAX_VALIDATION_TASKS: usize = 15;

/// The three parts of a suite, as indexes into its tasks.
///
/// Each task is in exactly one part. The parts and their order follow from the tasks' names alone,
/// so they are the same each time, and do not depend on the order in the file.
pub struct Split {
    pub train: Vec<usize>,
    pub validation: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    /// `names` must number at least `MIN_TASKS`.
    pub fn of(names: &[&str]) -> Self {
        // The digest shuffles them, since neighbours in a mined suite tend to be alike.
        let mut train: Vec<usize> = (0..names.len()).collect();
        train.sort_by_cached_key(|&task| text::digest(names[task]));

        let test_count = share_of(names.len(), TEST_PERCENT).min(MAX_TEST_TASKS);
        let validation_count = share_of(names.len(), VALIDATION_PERCENT).min(MAX_VALIDATION_TASKS);
        let test = train.drain(..test_count).collect();
        let validation = train.drain(..validation_count).collect();
        Self {
            train,
            validation,
            test,
        }
    }
}

fn share_of(count: usize, percent: usize) -> usize {
    (count * percent).div_ceil(100)
}
