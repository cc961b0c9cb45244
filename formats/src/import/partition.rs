//! Columns that a partitioned data set keeps in its folders' names, as in `year=2020/state=NH/`.

use std::sync::Arc;

use arrow::array::{ArrayRef, Int64Array, NullArray, StringArray};
use landql_core::same_name;
use landql_core::{Context, Result};

use super::cell::{Cell, Notation};
use super::geometry::Geometry;
use super::input::Input;
use super::source::{Raw, Source};

/// What stands for null in a folder's name.
const MISSING: [&str; 2] = ["__HIVE_DEFAULT_PARTITION__", "NULL"];

pub(super) struct Partitioned {
    file: Box<dyn Source>,
    /// The file's own, then those of the folders.
    names: Vec<String>,
    values: Vec<String>,
}

impl Partitioned {
    /// The file with a column for each `name=value` folder right above it that it lacks.
    pub fn wrap(file: Box<dyn Source>) -> Box<dyn Source> {
        let folders = file.input().into_iter().flat_map(|input| input.name.ancestors().skip(1));
        let mut pairs = Vec::from_iter(
            folders.map_while(|folder| folder.file_name()?.to_str()?.split_once('=')),
        );
        pairs.retain(|(name, _)| !file.names().iter().any(|own| same_name(own, name)));
        let decoded = |text: &str| {
            percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned()
        };
        let names = file
            .names()
            .iter()
            .cloned()
            .chain(pairs.iter().rev().map(|pair| decoded(pair.0)))
            .collect();
        let values = Vec::from_iter(pairs.iter().rev().map(|pair| decoded(pair.1)));
        if values.is_empty() { file } else { Box::new(Self { file, names, values }) }
    }
}

fn columns(values: &[String], typed: bool, rows: usize) -> impl Iterator<Item = ArrayRef> {
    values.iter().map(move |text| match Notation::Point.read(text) {
        _ if typed && MISSING.contains(&&text[..]) => Arc::new(NullArray::new(rows)) as ArrayRef,
        Cell::Integer(number) if typed => Arc::new(Int64Array::from_value(number, rows)),
        _ => {
            let value = Some(&text[..]).filter(|text| !MISSING.contains(text));
            Arc::new(StringArray::from(vec![value; rows]))
        }
    })
}

impl Source for Partitioned {
    fn input(&self) -> Option<&Input> {
        self.file.input()
    }

    fn is_empty(&self) -> bool {
        self.file.is_empty()
    }

    fn names(&self) -> &[String] {
        &self.names
    }

    fn head(&mut self) -> Result<Vec<ArrayRef>> {
        let mut head = self.file.head()?;
        head.extend(columns(&self.values, self.notation().is_none(), 1));
        Ok(head)
    }

    fn notation(&self) -> Option<Notation> {
        self.file.notation()
    }

    fn geometry(&self) -> Option<Geometry> {
        self.file.geometry()
    }

    fn is_synthetic(&self) -> bool {
        self.file.is_synthetic()
    }

    fn is_exact(&self) -> bool {
        self.file.is_exact()
    }

    fn credit(&self) -> Option<&str> {
        self.file.credit()
    }

    fn steps(&self) -> u64 {
        self.file.steps()
    }

    fn read(
        &mut self,
        wanted: &dyn Fn(usize) -> bool,
        context: &Context,
        each: &mut dyn FnMut(Raw) -> Result<()>,
    ) -> Result<()> {
        let typed = self.notation().is_none();
        self.file.read(wanted, context, &mut |mut raw| {
            raw.columns.extend(columns(&self.values, typed, raw.numbers.len()));
            each(raw)
        })
    }
}
