//! How many standard errors an interval must reach to either side, for a given coverage.
//!
//! A correction for many comparisons asks for levels that no table has. Both distributions have a
//! simple series for their central area, and bisection inverts that.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// All but 10^-15 of the normal distribution lies within this many standard deviations.
const MAX_DEVIATIONS: f64 = 8.0;
/// Each step halves the range, and a float has no more bits than this.
const BISECTIONS: usize = 52;

/// The z for which the share `coverage` of the normal distribution lies between -z and z.
pub fn normal(coverage: f64) -> f64 {
    invert(normal_area, coverage, MAX_DEVIATIONS)
}

/// The same for Student's t, with at least one degree of freedom.
pub fn student_t(coverage: f64, degrees: usize) -> f64 {
    let angle = invert(|angle| student_area(angle, degrees), coverage, FRAC_PI_2);
    (degrees as f64).sqrt() * angle.tan()
}

/// Where between 0 and `high` the rising function `area` reaches `wanted`.
fn invert(area: impl Fn(f64) -> f64, wanted: f64, mut high: f64) -> f64 {
    let mut low = 0.0;
    for _ in 0..BISECTIONS {
        let middle = f64::midpoint(low, high);
        if area(middle) < wanted {
            low = middle;
        } else {
            high = middle;
        }
    }
    high
}

/// Twice the density at z, times z + z³/3 + z⁵/(3·5) + …
fn normal_area(z: f64) -> f64 {
    let mut sum = 0.0;
    let mut term = z;
    let mut power = 1.0;
    while term > sum * f64::EPSILON {
        sum += term;
        power += 2.0;
        term *= z * z / power;
    }
    FRAC_2_PI.sqrt() * (-z * z / 2.0).exp() * sum
}

/// The area between -t and t, where t is √degrees · tan(angle). For whole degrees of freedom it is
/// a finite sum over every second power of the cosine.
fn student_area(angle: f64, degrees: usize) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let is_odd = degrees % 2 == 1;
    let mut sum = 0.0;
    let mut term = if is_odd { cosine } else { 1.0 };
    let mut power = usize::from(is_odd);
    while power + 2 <= degrees {
        sum += term;
        power += 2;
        term *= cosine * cosine * (power - 1) as f64 / power as f64;
    }
    if is_odd {
        FRAC_2_PI * (angle + sine * sum)
    } else {
        sine * sum
    }
}

/// The expected figures are from scipy 1.17.1, at a coverage of 1 - 0.05 / comparisons.
#[cfg(test)]
mod tests {
    use super::*;

    fn coverage(comparisons: u32) -> f64 {
        1.0 - 0.05 / f64::from(comparisons)
    }

    fn assert_near(found: f64, expected: f64) {
        assert!((found - expected).abs() < 1e-6, "{found} {expected}");
    }

    /// `norm.ppf`
    #[test]
    fn normal_quantiles_agree_with_scipy() {
        assert_near(normal(coverage(1)), 1.959_964);
        assert_near(normal(coverage(3)), 2.393_980);
        assert_near(normal(coverage(10)), 2.807_034);
        assert_near(normal(coverage(41)), 3.234_277);
    }

    /// `t.ppf`
    #[test]
    fn quantiles_of_t_agree_with_scipy() {
        assert_near(student_t(coverage(1), 1), 12.706_205);
        assert_near(student_t(coverage(1), 4), 2.776_445);
        assert_near(student_t(coverage(1), 10), 2.228_139);
        assert_near(student_t(coverage(1), 11), 2.200_985);
        assert_near(student_t(coverage(1), 30), 2.042_272);
        assert_near(student_t(coverage(1), 200), 1.971_896);
        assert_near(student_t(coverage(3), 2), 7.648_804);
        assert_near(student_t(coverage(3), 3), 4.856_657);
        assert_near(student_t(coverage(10), 19), 3.173_725);
        assert_near(student_t(coverage(41), 1), 522.027_575);
        assert_near(student_t(coverage(41), 5), 6.577_021);
        assert_near(student_t(coverage(41), 50), 3.429_672);
        assert_near(student_t(coverage(41), 5001), 3.236_131);
    }
}
