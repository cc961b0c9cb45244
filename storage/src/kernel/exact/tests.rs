//! Each set of kernels that this processor runs, against the scalar twin.

use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;

use super::{Codes, Kernels, Line, PACK, PANEL, Product, ROW_GROUP, WeightPanel, scalar};

const STRIDES: [usize; 4] = [32, 64, 96, 4096];

/// Random codes, of which a quarter are the extreme one that would show an overflow.
fn codes(count: usize, rng: &mut Pcg64Mcg) -> Vec<i16> {
    (0..count).map(|_| if rng.random_ratio(1, 4) { i16::MIN } else { rng.random() }).collect()
}

#[test]
fn products_match_the_scalar_twin() {
    let mut rng = Pcg64Mcg::seed_from_u64(3);
    for stride in STRIDES {
        let weights: Vec<f64> = (0..stride).map(|_| rng.random_range(-0.1..0.1)).collect();
        let wide = codes(11 * stride, &mut rng);
        let narrow: Vec<i8> = wide.iter().map(|code| (code >> 8) as i8).collect();

        for count in [0, 1, 64, 75] {
            let picks: Vec<u32> = (0..count).map(|_| rng.random_range(0..11)).collect();
            for codes in [Codes::Wide(&wide), Codes::Lattice(&narrow)] {
                for product in [Product::Dot, Product::Cosine] {
                    let mut expected = vec![0.0; count];
                    scalar::products(product, &weights, codes, &picks, &mut expected);
                    for kernels in Kernels::available() {
                        let mut found = vec![0.0; count];
                        kernels.products(product, &weights, codes, &picks, &mut found);
                        assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
                    }
                }
            }
        }
    }
}

#[test]
fn a_panel_gives_the_bits_of_one_product_at_a_time() {
    let mut rng = Pcg64Mcg::seed_from_u64(5);
    for stride in STRIDES {
        let mut vector = |_| (0..stride).map(|_| rng.random_range(-0.1..0.1)).collect();
        let vectors: Vec<Vec<f64>> = (0..PANEL - 1).map(&mut vector).collect();
        let wide = codes(11 * stride, &mut rng);
        let narrow: Vec<i8> = wide.iter().map(|code| (code >> 8) as i8).collect();
        let picks: Vec<u32> = (0..75).map(|_| rng.random_range(0..11)).collect();

        for codes in [Codes::Wide(&wide), Codes::Lattice(&narrow)] {
            let mut found = [[0.0; PANEL]; 75];
            WeightPanel::new(&vectors).dots(codes, &picks, &mut found);
            for (lane, weights) in vectors.iter().enumerate() {
                let mut expected = [0.0; 75];
                scalar::products(Product::Dot, weights, codes, &picks, &mut expected);
                assert_eq!(found.map(|dots| dots[lane]), expected, "at {stride} axes");
            }
        }
    }
}

#[test]
fn scores_match_the_scalar_twin() {
    const ROWS: usize = 3 * ROW_GROUP;
    let mut rng = Pcg64Mcg::seed_from_u64(4);
    for stride in STRIDES {
        let queries = codes(PACK * stride, &mut rng);
        let lines = queries.as_chunks::<{ 2 * PACK }>().0;
        let panel: Vec<Line> = lines.iter().map(|&line| bytemuck::cast(line)).collect();
        let rows = codes(ROWS * stride, &mut rng);
        let factors: [f32; ROWS] = std::array::from_fn(|_| rng.random());

        let mut expected = [[0.0; PACK]; ROWS];
        let greatest = scalar::scores(&panel, &rows, &factors, &mut expected);
        for kernels in Kernels::available() {
            let mut found = [[0.0; PACK]; ROWS];
            assert_eq!(kernels.scores(&panel, &rows, &factors, &mut found), greatest);
            assert_eq!(found, expected, "{} at {stride} axes", kernels.name());
        }
    }
}
