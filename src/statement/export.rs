//! `EXPORT`: to one file, to a file for each shard, or to a picture.

use std::path::Path;

use landql_core::words::counted;
use landql_core::{Error, Result};
use landql_engine::exec::Plan;
use landql_engine::plan::Planner;
use landql_formats::export::{Format, export};
use landql_grammar::ast::{self, Setting, Source};

use super::Runner;
use crate::Results;
use crate::shards::Gather;

/// Whether a file's name has a place for a shard's.
pub(super) fn has_star(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().contains(&b'*'))
}

impl Runner<'_> {
    pub(super) fn export(
        &self,
        source: &Source,
        to: &ast::Expr,
        options: &[Setting],
    ) -> Result<()> {
        let planner = self.reader()?;
        let path = landql_core::paths::expand_home(&planner.string(to)?);
        let ends_in = |known| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(known));
        let wrote = match ends_in("html") || ends_in("svg") {
            true if has_star(&path) => {
                Err(Error::invalid("a picture is one file, so its name has no *"))
            }
            true => self.draw(&planner, source, &path, ends_in("html"), options),
            false => self.write_rows(&planner, source, &path, options),
        };
        let wrote = wrote.map_err(|error| error.at(to.span))?;
        self.context.note(format!("wrote {wrote}{}", path.display()));
        Ok(())
    }

    /// Says what it wrote, in words that the path follows.
    fn write_rows(
        &self,
        planner: &Planner,
        source: &Source,
        path: &Path,
        options: &[Setting],
    ) -> Result<String> {
        let geometry = planner.options(options, &["geometry"])?.flag("geometry")?;
        let format = Format::of(path, geometry)?;
        if let (Source::Query(query), true) = (source, has_star(path)) {
            planner.attach(crate::shards::ExportedByShard(query.span));
        }
        let plan = planner.source_to_show(source)?;
        let mut columns = plan.visible();
        columns.extend(plan.position("embedding").filter(|_| matches!(source, Source::Table(_))));
        if has_star(path) {
            return self.write_shards(planner, &plan, &columns, path, geometry);
        }
        let (results, tables) = (Results::planned(planner, &plan, columns)?, planner.tables.take());
        let rows = export(
            self.session.store.disk(),
            path,
            format,
            &results.schema(),
            results,
            &tables,
            self.context,
        )?;
        Ok(format!("{} to ", counted(rows, "row")))
    }

    fn write_shards(
        &self,
        planner: &Planner,
        plan: &Plan,
        columns: &[usize],
        path: &Path,
        geometry: Option<bool>,
    ) -> Result<String> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let folder = path.parent().map(|folder| Path::new(".").join(folder)).unwrap_or_default();
        let (start, end) = name.split_once('*').unwrap_or_default();
        let is_taken = |own: &str| own.starts_with(start) && own.ends_with(end);
        let mut entries = folder.read_dir().into_iter().flatten().flatten();
        if let Some(old) = entries.find(|entry| is_taken(&entry.file_name().to_string_lossy())) {
            let message = format!(
                "{} is there already, and would be taken for one of these files",
                old.path().display()
            );
            return Err(Error::invalid(message).help("remove the old files, or use another name"));
        }
        let remarks = (planner.synthetic.get(), planner.credit());
        let (rows, files) = Gather::export(plan, columns, path, geometry, remarks, self.context)?
            .ok_or_else(|| {
            Error::invalid("these rows do not come shard by shard, so they go to one file").help(
"a * is for a sharded table's rows, or its PREDICT or CHANGE, without ORDER BY, LIMIT or \
aggregates")
        })?;
        Ok(format!("{} in {} to ", counted(rows, "row"), counted(files, "file")))
    }

    #[cfg(feature = "pictures")]
    fn draw(
        &self,
        planner: &Planner,
        source: &Source,
        path: &Path,
        as_page: bool,
        options: &[Setting],
    ) -> Result<String> {
        let options = planner.options(options, &["title"])?;
        let title = options.get("title", "text", |value| value.as_str().map(String::from))?;
        let text = super::picture::render(planner, source, as_page, title.as_deref())?;
        landql_formats::export::replace(self.session.store.disk(), path, |out| {
            Ok(out.write_all(text.as_bytes())?)
        })?;
        Ok(String::new())
    }

    #[cfg(not(feature = "pictures"))]
    fn draw(&self, _: &Planner, _: &Source, _: &Path, _: bool, _: &[Setting]) -> Result<String> {
        Err(Error::invalid("this build draws no pictures")
            .help("build it with --features pictures"))
    }
}
