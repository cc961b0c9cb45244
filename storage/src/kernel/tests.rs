//! Each set of kernels that this processor runs, against the scalar twin.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Centroids, Codes, Kernels, Line, PACK, PACK_TAIL, Terms, scalar};

const STRIDES: [usize; 5] = [32, 64, 96, 768, 4096];

/// Each stride, with random values and with the extreme ones that would show an overflow.
fn cases() -> impl Iterator<Item = (usize, bool)> {
    STRIDES.into_iter().flat_map(|stride| [(stride, false), (stride, true)])
}

#[test]
fn dots_and_distances_match_the_scalar_twin() {
    let mut rng = Pcg64Mcg::seed_from_u64(1);
    for (stride, extreme) in cases() {
        let mut value = || -> i16 {
            if extreme { [i16::MIN, i16::MAX][rng.random_range(0..2)] } else { rng.random() }
        };
        let query: Vec<i16> = (0..stride).map(|_| value()).collect();
        let wide: Vec<i16> = (0..11 * stride).map(|_| value()).collect();
        let narrow: Vec<i8> = wide.iter().map(|code| (code >> 8) as i8).collect();

        // Kernels take rows four at a time, so every remainder is tried.
        for count in 0..10 {
            let picks: Vec<u32> = (0..count).map(|_| rng.random_range(0..11)).collect();
            let mut expected = vec![0; count];
            let mut found = vec![0; count];
            scalar::distances(&query, &narrow, &picks, &mut expected);
            for kernels in Kernels::available() {
                kernels.distances(&query, &narrow, &picks, &mut found);
                assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
            }

            for codes in [Codes::Wide(&wide), Codes::Lattice(&narrow)] {
                let mut expected = vec![0; count];
                scalar::dots(&query, codes, &picks, &mut expected);
                for kernels in Kernels::available() {
                    let mut found = vec![0; count];
                    kernels.dots(&query, codes, &picks, &mut found);
                    assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
                }
            }
        }
    }
}

#[test]
fn estimates_match_the_scalar_twin() {
    let mut rng = Pcg64Mcg::seed_from_u64(2);
    let terms = Terms { base: 0.25, scale: -0.003, shift: 1.5 };
    for (stride, extreme) in cases() {
        let query: Vec<i8> =
            (0..stride).map(|_| if extreme { i8::MIN } else { rng.random() }).collect();
        let lines = stride / 8 + PACK_TAIL;
        let mut word = |line: usize| {
            let is_tail = line % lines >= stride / 8;
            if is_tail {
                rng.random::<f32>().to_bits()
            } else if extreme {
                u32::MAX
            } else {
                rng.random()
            }
        };
        let packs: Vec<Line> =
            (0..3 * lines).map(|line| std::array::from_fn(|_| word(line))).collect();

        let mut expected = [0.0; 3 * PACK];
        let least = scalar::estimates(&query, &packs, terms, &mut expected);
        for kernels in Kernels::available() {
            let mut found = [0.0; 3 * PACK];
            assert_eq!(kernels.estimates(&query, &packs, terms, &mut found), least);
            assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
        }
    }
}

#[test]
fn nearest_centres_match_the_dot_products() {
    let mut rng = Pcg64Mcg::seed_from_u64(3);
    for (stride, extreme) in cases() {
        let mut value = || -> i16 {
            if extreme { [i16::MIN, i16::MAX][rng.random_range(0..2)] } else { rng.random() }
        };
        let points: Vec<i16> = (0..PACK * stride).map(|_| value()).collect();
        let word = |point: usize, pair: usize| {
            bytemuck::cast(points.as_chunks::<2>().0[point * stride / 2 + pair])
        };
        let lines: Vec<Line> =
            (0..stride / 2).map(|pair| std::array::from_fn(|point| word(point, pair))).collect();

        // Each centre is there twice, so that there are ties.
        let codes = (0..10 * stride).map(|_| value()).collect::<Vec<i16>>().repeat(2);
        let half_squares = (0..10).map(|_| rng.random()).collect::<Vec<i32>>().repeat(2);
        for count in 1..19 {
            let picks: Vec<u32> = (0..count).map(|_| rng.random_range(0..20)).collect();
            let expected: Line = std::array::from_fn(|point| {
                let mut dots = vec![0; count];
                let point = &points[point * stride..][..stride];
                scalar::dots(point, Codes::Wide(&codes), &picks, &mut dots);
                let score = |at: &usize| dots[*at].wrapping_sub(half_squares[picks[*at] as usize]);
                picks[(0..count).rev().max_by_key(score).unwrap()]
            });

            let centres = Centroids {
                codes: codes.as_chunks().0,
                half_squares: &half_squares,
                picks: &picks,
            };
            for kernels in Kernels::available() {
                let found = kernels.nearest(&lines, centres);
                assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
            }
        }
    }
}

#[test]
fn the_scalar_twin_squares_lattice_codes() {
    let mut query = [0; 32];
    query[..2].copy_from_slice(&[2, 3]);
    let mut codes = [0; 32];
    codes[..2].copy_from_slice(&[-5, 4]);

    let mut out = [0];
    scalar::dots(&query, Codes::Lattice(&codes), &[0], &mut out);
    assert_eq!(out, [2 * -25 + 3 * 16]);
}
