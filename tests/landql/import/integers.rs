//! Arrow batches of whole numbers, and the queries that are asked of them.

use std::sync::Arc;

use arrow::array::{ArrayRef, ListArray, RecordBatch, RecordBatchIterator};
use arrow::datatypes::Int16Type;
use landql::{Insert, Search};

use crate::support::{Scratch, assert_close, cosine, normal, rng};

/// Unit vectors, each axis of which is then made a whole number.
fn stored(encode: impl Fn(f64) -> f64) -> Vec<Vec<f32>> {
    let mut rng = rng(1);
    let mut vectors = Vec::new();
    for _ in 0..200 {
        let axes: Vec<f64> = (0..64).map(|_| normal(&mut rng)).collect();
        let length = axes.iter().map(|axis| axis * axis).sum::<f64>().sqrt();
        vectors.push(axes.iter().map(|axis| encode(axis / length).round() as f32).collect());
    }
    vectors
}

fn insert(s: &Scratch, vectors: &[Vec<f32>], how: &Insert) -> landql::Result<()> {
    let lists = vectors.iter().map(|vector| Some(vector.iter().map(|&axis| Some(axis as i16))));
    let column: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int16Type, _, _>(lists));
    let batch = RecordBatch::try_from_iter([("embedding", column)]).unwrap();
    let batches = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    s.db.insert_with("t", batches, how).map(drop)
}

#[test]
fn each_row_is_found_by_its_own_whole_numbers() {
    let codes = stored(|axis| 127.5 * axis.abs().sqrt().copysign(axis));
    // At this scale, some linear vectors would pass for codes if each were judged alone.
    let linear = stored(|axis| (300.0 * axis).clamp(-127.0, 127.0));
    for (vectors, are_codes) in [(codes, true), (linear, false)] {
        let s = Scratch::new();
        insert(&s, &vectors, &Insert::default()).unwrap();
        assert_eq!(s.text("DESCRIBE t").contains("8-bit codes"), are_codes);

        for (rowid, vector) in (0..).zip(&vectors) {
            let best = s.db.search("t", vector, Search::top(1)).unwrap()[0];
            assert_eq!(best.rowid, rowid);
            assert_close(&[best.similarity], &[1.0], 1e-7);
        }
    }
}

#[test]
fn batches_take_a_scale_and_an_offset() {
    let s = Scratch::new();
    let vectors = stored(|axis| 10_000.0 * axis + 10_000.0);
    let refusal = insert(&s, &vectors, &Insert::default()).unwrap_err();
    assert!(refusal.message().contains("scale and offset"), "{refusal}");

    insert(&s, &vectors, &Insert::default().option("scale", 1e-4).option("offset", -1.0)).unwrap();
    let centred = stored(|axis| 10_000.0 * axis);
    assert_close(
        &s.numbers("SELECT similarity FROM t SIMILAR TO ROWS (rowid = 0) WHERE rowid = 1"),
        &[cosine(&centred[0], &centred[1])],
        1e-4,
    );
}
