//! Keeps the layers of docs/architecture.md true.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::Path,
};

use regex::Regex;

/// A file's module path, such as `["pi", "turn"]`.
type Module = Vec<String>;

/// The layer of each top-level module, from the table in the docs. The top one is 0.
fn layers() -> BTreeMap<String, usize> {
    let docs = include_str!("../docs/architecture.md");
    let rows = docs.lines().skip_while(|line| !line.starts_with("| doors"));
    let mut layers = BTreeMap::new();
    for (layer, row) in rows.take_while(|line| !line.is_empty()).enumerate() {
        let names = row.split('|').nth(2).unwrap().split(',');
        layers.extend(names.map(|name| (name.trim_matches([' ', '`']).to_owned(), layer)));
    }
    layers
}

/// The source of each module, without its tests.
fn sources() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut sources = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().flatten() {
        let name = entry.path().strip_prefix(&root).unwrap().to_str().unwrap();
        let Some(name) = name.strip_suffix(".rs") else {
            continue;
        };
        let mut module: Module = name.split(['/', '\\']).map(String::from).collect();
        module.pop_if(|last| last == "mod");
        if !["lib", "main", "testing", "tests", "replays"]
            .contains(&module.last().unwrap().as_str())
        {
            let source = fs::read_to_string(entry.path()).unwrap();
            sources.insert(
                module,
                source.split("\nmod tests {").next().unwrap().to_owned(),
            );
        }
    }
    sources
}

/// `a::{b, c::{d, e}}` as `a::b`, `a::c::d` and `a::c::e`.
fn flatten(tree: &str) -> Vec<String> {
    let innermost = Regex::new(r"([\w:]+)\{([^{}]*)\}").unwrap();
    let mut tree: String = tree.split_whitespace().collect();
    while let Some(group) = innermost.captures(&tree) {
        let items = group[2]
            .split_terminator(',')
            .map(|item| format!("{}{item}", &group[1]));
        tree = tree.replacen(&group[0], &items.collect::<Vec<_>>().join(","), 1);
    }
    tree.split_terminator(',').map(String::from).collect()
}

/// For each module, the others that it takes a name from.
fn imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let sources = sources();
    let path = Regex::new(r"use ((?:crate|super)::[^;]+);|(?:[^n]|^)[ (&](crate::[\w:]+)").unwrap();
    let mut imports = BTreeMap::new();
    for (module, source) in &sources {
        let mut targets = BTreeSet::new();
        for found in path
            .captures_iter(source)
            .flat_map(|it| flatten(it.extract::<1>().1[0]))
        {
            let mut target = module.clone();
            for part in found.split("::") {
                match part {
                    "crate" => target.clear(),
                    "super" => drop(target.pop()),
                    name => target.push(name.into()),
                }
            }
            while !target.is_empty() && !sources.contains_key(&target) {
                target.pop();
            }
            targets.insert(target);
        }
        targets.retain(|target| !target.is_empty() && target != module);
        imports.insert(module.clone(), targets);
    }
    imports
}

#[test]
fn imports_point_down() {
    let layers = layers();
    let imports = imports();
    assert!(imports[&vec!["mcp".to_owned()]].contains(&vec!["tools".to_owned()]));
    for (module, targets) in imports {
        for target in targets {
            assert!(
                layers[&module[0]] <= layers[&target[0]],
                "{module:?} imports {target:?}"
            );
        }
    }
}

#[test]
fn no_imports_form_a_circle() {
    let by_file = imports();
    let mut by_folder: BTreeMap<Module, BTreeSet<Module>> = BTreeMap::new();
    for (module, targets) in &by_file {
        let others = targets.iter().filter(|target| target[0] != module[0]);
        by_folder
            .entry(module[..1].into())
            .or_default()
            .extend(others.map(|it| it[..1].into()));
    }
    for mut graph in [by_file, by_folder] {
        while let Some(leaf) = graph
            .keys()
            .find(|it| graph[*it].iter().all(|to| !graph.contains_key(to)))
        {
            graph.remove(&leaf.clone());
        }
        assert!(graph.is_empty(), "in or above a circle: {:?}", graph.keys());
    }
}
