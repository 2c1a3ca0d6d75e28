//! Tells the tests whether the corpus is there, so that without it one is reported as ignored.

const CORPUS: &str = "../../../shared/conf-corpus";

fn main() {
    println!("cargo::rustc-check-cfg=cfg(has_corpus)");
    let has_corpus = std::path::Path::new(CORPUS).is_dir();
    if has_corpus {
        println!("cargo::rustc-cfg=has_corpus");
    }
    // Watching a path that is missing would rebuild the crate every time.
    println!("cargo::rerun-if-changed={}", if has_corpus { CORPUS } else { "build.rs" });
}
