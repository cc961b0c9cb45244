//! A few values that searches share, each made when it is first asked for.

use std::sync::{Arc, Mutex};

use crate::lock::locked;

/// A value for each id of a file or a column. There are few, so they are kept in a list.
#[derive(Default)]
pub(crate) struct ById<T>(Mutex<Vec<(u64, Arc<T>)>>);

impl<T: Default> ById<T> {
    pub fn get(&self, id: u64) -> Arc<T> {
        let mut values = locked(&self.0);
        if let Some((_, value)) = values.iter().find(|(other, _)| *other == id) {
            return value.clone();
        }

        let value = Arc::<T>::default();
        values.push((id, value.clone()));
        value
    }
}
