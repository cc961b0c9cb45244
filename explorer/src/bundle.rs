//! Joins the page's ES modules into one script. Fetching them one by one takes a browser longer
//! than drawing the first map does.
//!
//! Each module becomes a function that is called once, and returns its exports. Only these forms
//! are known, at the start of a line, and imports must have no cycle:
//!
//! ```js
//! import { a, b } from "../file.js";
//! export const, class, function or async function
//! ```

use std::collections::HashSet;

/// One script that runs the module `entry`. `source` gives a module's text by its path.
pub(crate) fn bundle(entry: &str, source: fn(&str) -> &'static str) -> String {
    let mut bundle =
        Bundle { source, added: HashSet::new(), script: "const modules = {};\n".into() };
    bundle.add(entry);
    bundle.script
}

struct Bundle {
    source: fn(&str) -> &'static str,
    added: HashSet<String>,
    script: String,
}

impl Bundle {
    /// Adds a module after those that it imports.
    fn add(&mut self, path: &str) {
        if !self.added.insert(path.into()) {
            return;
        }

        let mut body = String::new();
        let mut exports = Vec::new();
        for line in (self.source)(path).lines() {
            if let Some(declaration) = line.strip_prefix("export ") {
                exports.push(declared_name(declaration));
                body += declaration;
            } else if let Some((names, file)) = end_of_import(line) {
                let imported = resolve(path, file);
                self.add(&imported);
                body += &format!("{}}} = modules[{imported:?}];", import_as_const(names));
            } else {
                body += &import_as_const(line);
            }
            body += "\n";
        }

        let exports = exports.join(", ");
        self.script +=
            &format!("modules[{path:?}] = (() => {{\n{body}return {{ {exports} }};\n}})();\n");
    }
}

fn declared_name(declaration: &str) -> &str {
    let mut words = declaration.trim_start_matches("async ").split([' ', '(']);
    words.nth(1).expect("an export has a keyword and a name")
}

/// What comes before the closing brace, and the file. A long import starts on an earlier line.
fn end_of_import(line: &str) -> Option<(&str, &str)> {
    line.strip_suffix("\";")?.split_once("} from \"")
}

fn import_as_const(line: &str) -> String {
    line.strip_prefix("import {").map_or(line.into(), |rest| format!("const {{{rest}"))
}

/// The path of a file that is named relative to a module.
fn resolve(module: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = module.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "." => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    parts.join("/")
}
