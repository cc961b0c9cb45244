//! Each set of kernels that this processor runs, the scalar twins among them, on rows in the cache.

use std::hint::black_box;

use criterion::{Criterion, Throughput};
use landql_storage::kernel::{Codes, Kernels, Line, PACK, PACK_TAIL, Product, Terms};
use rand::{RngExt, SeedableRng};

const ROWS: usize = 1024;
const AXES: usize = 64;

fn main() {
    let rng = &mut rand_pcg::Pcg64Mcg::seed_from_u64(0);
    let wide: Vec<i16> = (0..ROWS * AXES).map(|_| rng.random()).collect();
    let narrow: Vec<i8> = (0..ROWS * AXES).map(|_| rng.random()).collect();
    let packs: Vec<Line> = (0..ROWS / PACK * (AXES / 8 + PACK_TAIL))
        .map(|_| std::array::from_fn(|_| rng.random_range(1.0..2.0_f32).to_bits()))
        .collect();

    let query = &wide[..AXES];
    let picks: Vec<u32> = (0..ROWS as u32).collect();
    let terms = Terms { base: 0.1, scale: 0.01, shift: 1.0 };
    let mut sums = [0; ROWS];
    let mut estimates = [0.0; ROWS];
    let weights = [0.125; AXES];
    let mut cosines = [0.0; ROWS];
    let mut scores = vec![[0.0; PACK]; ROWS];

    let mut criterion = Criterion::default().configure_from_args();
    for kernels in Kernels::available() {
        let mut group = criterion.benchmark_group(kernels.name());
        group.throughput(Throughput::Elements(ROWS as u64));
        group.bench_function("16-bit dots", |bench| {
            bench.iter(|| kernels.dots(query, Codes::Wide(&wide), &picks, black_box(&mut sums)))
        });
        group.bench_function("lattice dots", |bench| {
            bench
                .iter(|| kernels.dots(query, Codes::Lattice(&narrow), &picks, black_box(&mut sums)))
        });
        for (name, codes) in [("16-bit", Codes::Wide(&wide)), ("lattice", Codes::Lattice(&narrow))]
        {
            group.bench_function(format!("{name} cosines"), |bench| {
                bench.iter(|| {
                    kernels.products(
                        Product::Cosine,
                        &weights,
                        codes,
                        &picks,
                        black_box(&mut cosines),
                    )
                })
            });
        }
        group.bench_function("scores for 16 queries", |bench| {
            let panel = &packs[..AXES / 2];
            bench.iter(|| kernels.scores(panel, &wide, &[1.0; ROWS], black_box(&mut scores)))
        });
        group.bench_function("8-bit distances", |bench| {
            bench.iter(|| kernels.distances(query, &narrow, &picks, black_box(&mut sums)))
        });
        group.bench_function("4-bit estimates", |bench| {
            bench.iter(|| {
                kernels.estimates(&narrow[..AXES], &packs, terms, black_box(&mut estimates))
            })
        });
    }
    criterion.final_summary();
}
