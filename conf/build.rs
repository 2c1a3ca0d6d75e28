//! Marks the tests that read other people's files as ignored where those files are absent.

fn main() {
    let corpus = "../../shared/conf-corpus";
    println!("cargo::rustc-check-cfg=cfg(has_corpus)");
    // Watching a path that does not exist would rebuild the crate every time.
    println!("cargo::rerun-if-changed=build.rs");
    if std::path::Path::new(corpus).is_dir() {
        println!("cargo::rerun-if-changed={corpus}");
        println!("cargo::rustc-cfg=has_corpus");
    }
}
