//! The comparison at the end of a differential test.

use similar::TextDiff;

/// Panics with a unified diff unless the tested ResourceManager's text equals stock's.
#[track_caller]
pub fn assert_same(stock: &str, tested: &str) {
    assert!(!stock.trim().is_empty(), "stock gave nothing to compare with");
    let diff = TextDiff::from_lines(stock, tested);
    assert!(
        stock == tested,
        "the answers differ from those of the stock ResourceManager:\n{}",
        diff.unified_diff().context_radius(5).header("stock", "tested")
    );
}
