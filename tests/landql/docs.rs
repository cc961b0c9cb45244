//! Every `sql` block in the docs runs, page by page, beside the demo's table, scene and fields.

use crate::support::Scratch;

#[test]
fn the_statements_in_the_docs_run() {
    let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR"));
    let mut blocks = 0;
    for page in root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain([root.join("README.md")])
    {
        let text = std::fs::read_to_string(&page).unwrap_or_default();
        if !text.contains("```sql") {
            continue;
        }
        let s = Scratch::new();
        s.db.insert("demo", landql::demo::table(0.5)).unwrap();
        if text.contains(" px") {
            s.db.insert("px", landql::demo::scene()).unwrap();
            s.db.insert("fields", landql::demo::fields()).unwrap();
            s.run(&format!("EXPORT px TO '{}'", s.path("scene.tif")));
            s.run(&format!("EXPORT fields TO '{}'", s.path("fields.gpkg")));
            if text.contains("IMPORT 'scene.tif' INTO px;") {
                s.run("DROP TABLE px; DROP TABLE fields");
            }
        }
        for block in text.split("```sql").skip(1).map(|rest| rest.split("```").next().unwrap()) {
            s.run(
                &block
                    .replace(" TO '", &format!(" TO '{}", s.path("")))
                    .replace("IMPORT '", &format!("IMPORT '{}", s.path(""))),
            );
            blocks += 1;
        }
    }

    assert!(blocks >= 15, "only {blocks} blocks were found");
}
