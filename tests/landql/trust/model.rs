//! Random statements, through several handles, against a list of rows in memory.

use std::collections::BTreeMap;

use landql::Value;
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

use super::csv;
use super::disk::FaultyDisk;
use crate::support::{Row, Scratch, assert_close, cosine, landscape, on_lattice, ranked, rng};

const SEQUENCES: u64 = 8;
const STEPS: usize = 100;
const AXES: usize = 6;

struct Entry {
    rowid: i64,
    row: Row,
    extra: Option<i64>,
}

struct Model {
    s: Scratch,
    /// A handle that has not seen the latest commits.
    other: landql::Database,
    rng: Pcg64Mcg,
    rows: BTreeMap<i64, Entry>,
    next_rowid: i64,
    next_id: i64,
    indexes: Vec<&'static str>,
    /// The true neighbours that indexes found, and those that there were.
    recall: (usize, usize),
}

impl Model {
    fn new(seed: u64) -> Self {
        let mut s = Scratch::new();
        s.db = FaultyDisk::sound().open(s.db.path());
        let other = FaultyDisk::sound().open(s.db.path());
        let rows = BTreeMap::new();
        let rng = rng(seed);
        let indexes = Vec::new();
        let mut this =
            Self { s, other, rng, rows, next_rowid: 0, next_id: 0, indexes, recall: (0, 0) };
        this.replace();
        this
    }

    /// Some ids, of which the table has had about half if they may be `old`.
    fn ids(&mut self, old: bool) -> Vec<i64> {
        let count = [1, 5, 40, 300][self.rng.random_range(0..4)];
        let step = self.rng.random_range(1..4);
        let first = if old { self.rng.random_range(0..=self.next_id) } else { self.next_id };
        self.next_id = self.next_id.max(first + count * step);
        (0..count).rev().map(|nth| first + nth * step).collect()
    }

    fn import(&mut self, old: bool, mode: &str) {
        let ids = self.ids(old);
        let mut rows = landscape(ids.len(), 1, AXES, self.rng.random());
        for (row, id) in rows.iter_mut().zip(ids) {
            row.id = id;
            row.year = self.rng.random_range(2020..2023);
            // Some go to segments of the other encoding.
            for axis in row.vector.iter_mut().filter(|_| id % 3 == 0) {
                *axis = on_lattice(*axis);
            }
        }

        let counts =
            self.s.text(&format!("IMPORT '{}' INTO t {mode}", self.s.file("t.csv", csv(&rows))));
        assert_eq!(counts, format!("{},0", rows.len()));

        for row in rows {
            let (rowid, extra) = match self.rows.remove(&row.id) {
                Some(old) => (old.rowid, old.extra),
                None => (self.next_rowid, None),
            };
            self.next_rowid = self.next_rowid.max(rowid + 1);
            self.rows.insert(row.id, Entry { rowid, row, extra });
        }
    }

    fn replace(&mut self) {
        self.rows.clear();
        self.import(false, "REPLACE");
        self.s.run("ALTER TABLE t ADD COLUMN extra AS CAST(NULL AS integer)");
    }

    fn join(&mut self) {
        let mut text = "id,extra\n".to_owned();
        let mut counts = [0, 0];
        for id in self.ids(true) {
            let extra = self.rng.random_range(0..100_000);
            text += &format!("{id},{extra}\n");
            let entry = self.rows.get_mut(&id).map(|entry| entry.extra = Some(extra));
            counts[usize::from(entry.is_none())] += 1;
        }

        let join = format!("IMPORT '{}' INTO t JOIN ON (id)", self.s.file("extra.csv", text));
        assert_eq!(self.s.text(&join), format!("{},{}", counts[0], counts[1]));
    }

    /// Copies some rows under new ids, into another year.
    fn insert(&mut self, few: i64) {
        let shift = self.next_id;
        let inserted = self.s.text(&format!(
            "INSERT INTO t (id, lon, lat, year, v, embedding) \
            SELECT id + {shift}, lon, lat, 2021, v, embedding FROM t WHERE id % {few} = 0 \
            ORDER BY id LIMIT 20"
        ));

        let originals = self.rows.values().filter(|entry| entry.row.id % few == 0).take(20);
        let copies: Vec<Row> = originals
            .map(|entry| Row { id: entry.row.id + shift, year: 2021, ..entry.row.clone() })
            .collect();
        assert_eq!(inserted, copies.len().to_string());
        for row in copies {
            self.next_id = row.id + 1;
            self.rows.insert(row.id, Entry { rowid: self.next_rowid, row, extra: None });
            self.next_rowid += 1;
        }
    }

    /// A change of year also moves the rows.
    fn update(&mut self, few: i64) {
        let changes_year = self.rng.random_bool(0.3);
        let year = if changes_year { ", year = 4042 - year" } else { "" };
        self.s.run(&format!("UPDATE t SET extra = id + {few}{year} WHERE id % {few} = 0"));

        for entry in self.rows.values_mut().filter(|entry| entry.row.id % few == 0) {
            entry.extra = Some(entry.row.id + few);
            if changes_year {
                entry.row.year = 4042 - entry.row.year;
            }
        }
    }

    fn step(&mut self) {
        let few = self.rng.random_range(2..7);
        let method = ["ivf", "hnsw"][self.rng.random_range(0..2)];
        match self.rng.random_range(0..46) {
            0..10 => self.import(false, ""),
            10..18 => self.import(true, "KEY (id)"),
            18..22 => self.join(),
            22..26 => {
                self.s.run(&format!("DELETE FROM t WHERE id % {few} = 1 OR v > 0.6"));
                self.rows.retain(|id, entry| id % few != 1 && entry.row.v <= 0.6);
            }
            26..28 => {
                self.s.run(&format!(
                    "ALTER TABLE t ADD COLUMN next AS extra + {few};
                    ALTER TABLE t DROP COLUMN extra;
                    ALTER TABLE t RENAME COLUMN next TO extra"
                ));
                for extra in self.rows.values_mut().flat_map(|entry| &mut entry.extra) {
                    *extra += few;
                }
            }
            28..30 if self.indexes.contains(&method) => {
                self.s.run(&format!("DROP INDEX ON t USING {method}"));
                self.indexes.retain(|&known| known != method);
            }
            28..30 => {
                self.s.run(&format!("CREATE INDEX ON t USING {method}"));
                self.indexes.push(method);
            }
            30 => drop(self.s.run("COMPACT t")),
            31 => self.replace(),
            32..35 => self.s.db = FaultyDisk::sound().open(self.s.db.path()),
            35..38 => self.insert(few),
            38..41 => self.update(few),
            _ => std::mem::swap(&mut self.s.db, &mut self.other),
        }
    }

    fn check_rows(&self) {
        let found =
            self.s.rows("SELECT id, rowid, lon, lat, year, v, extra, embedding FROM t ORDER BY id");
        assert_eq!(found.len(), self.rows.len());

        for (found, Entry { rowid, row, extra }) in found.iter().zip(self.rows.values()) {
            let Row { id, lon, lat, year, v, .. } = *row;
            let expected: [Value; 7] = [
                id.into(),
                (*rowid).into(),
                lon.into(),
                lat.into(),
                year.into(),
                v.into(),
                (*extra).into(),
            ];
            assert_eq!(found[..7], expected);
            let Value::Vector(axes) = &found[7] else { panic!("not a vector") };
            assert!(axes.iter().zip(&row.vector).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }

    fn check_search(&mut self) {
        let query = landscape(1, 1, AXES, self.rng.random()).remove(0).vector;
        let k = self.rng.random_range(1..12);
        let year = self.rng.random_range(2019..2023);
        let rows: Vec<_> = self.rows.values().map(|entry| entry.row.clone()).collect();
        let mut best = ranked(&rows, &query, |row| row.year > year);
        best.truncate(k);
        let indexed = self.indexes.iter().map(|index| format!("USING {index}"));

        for plan in indexed.chain(["EXACT".into()]) {
            let hits = self.s.numbers(&format!(
                "SELECT id, similarity FROM t SIMILAR TO VECTOR {query:?} {plan} \
                WHERE year > {year} LIMIT {k}"
            ));
            assert_eq!(hits.len(), 2 * best.len());
            for (hit, truth) in hits.chunks(2).zip(&best) {
                let row = &self.rows[&(hit[0] as i64)].row;
                assert!(row.year > year);
                assert_close(&hit[1..], &[cosine(&row.vector, &query)], 1e-4);
                if plan == "EXACT" {
                    assert_close(&hit[1..], &[truth.1], 1e-4);
                } else {
                    self.recall.0 += usize::from(best.iter().any(|truth| truth.0 == row.id));
                    self.recall.1 += 1;
                }
            }
        }
    }
}

#[test]
fn random_statements_agree_with_a_list_of_rows() {
    let mut found = 0;
    let mut wanted = 0;
    for seed in 0..SEQUENCES {
        let mut model = Model::new(seed);
        for _ in 0..STEPS {
            model.step();
            model.check_rows();
            model.check_search();
        }
        model.s.run("CHECK");
        found += model.recall.0;
        wanted += model.recall.1;
    }

    assert!(wanted > 500 && found as f64 >= 0.95 * wanted as f64, "{found} of {wanted}");
}
