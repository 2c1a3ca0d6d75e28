//! Long tables: sorted and paged as the address says, while their rows stream past.

use std::cmp::Ordering;

use maud::{Markup, html};

use super::address::{Address, PAGE};
use super::text;
use crate::WebError;

const PAGE_ROWS: usize = 50;

/// A column, and how to sort by it.
pub struct Column<Row> {
    pub title: &'static str,
    /// Of its cells.
    pub class: &'static str,
    /// Its name in `sort=`, after a `-` if the largest are to come first unless asked otherwise.
    pub sort: &'static str,
    pub compare: fn(&Row, &Row) -> Ordering,
}

/// A table that is given every row, and keeps those that could be on its page.
pub struct Listing<'a, Row> {
    here: &'a Address,
    columns: &'a [Column<Row>],
    base: &'a Column<Row>,
    sorted_by: &'a Column<Row>,
    is_descending: bool,
    /// From 1.
    page: usize,
    rows: Leaders<Row>,
}

/// The first rows by some order, out of many.
pub struct Leaders<Row> {
    most: usize,
    rows: Vec<Row>,
    /// The best row that has been dropped. One that is no better need not be kept.
    bar: Option<Row>,
    pub seen: usize,
}

impl<'a, Row> Listing<'a, Row> {
    /// The column with the index `base` gives the order unless another is asked for, and settles
    /// the others' ties. It must have none itself.
    pub fn new(
        here: &'a Address,
        columns: &'a [Column<Row>],
        base: usize,
    ) -> Result<Self, WebError> {
        let base = &columns[base];
        let sort = here.get("sort").unwrap_or(base.sort);
        let sorted_by = columns.iter().find(|column| column.name() == sort.trim_start_matches('-'));
        let sorted_by = sorted_by.ok_or_else(|| {
            let names: Vec<_> = columns.iter().map(Column::name).collect();
            WebError::BadRequest(format!("sort is {sort:?}, not one of {}", names.join(", ")))
        })?;
        let page = page_number(here)?;
        let rows = Leaders::new(page * PAGE_ROWS);
        Ok(Self {
            here,
            columns,
            base,
            sorted_by,
            is_descending: sort.starts_with('-'),
            page,
            rows,
        })
    }

    pub fn add(&mut self, row: Row) {
        self.rows.add(row, self.order());
    }

    /// `cells` gives what a row has in each column. `nothing` stands in for an empty table.
    pub fn render<const COLUMNS: usize>(
        self,
        nothing: &str,
        cells: impl Fn(&Row) -> [Markup; COLUMNS],
    ) -> Markup {
        let (order, total, header) = (self.order(), self.rows.seen, self.header());
        let page = self.page.min(total.div_ceil(PAGE_ROWS));
        html! {
            @if total == 0 { p.empty { (nothing) } } @else {
                table {
                    (header)
                    tbody {
                        @for row in &self.rows.sorted(order)[(page - 1) * PAGE_ROWS..] {
                            tr {
                                @for (index, (column, cell)) in self.columns.iter().zip(cells(row)).enumerate() {
                                    @if index == 0 { th scope="row" { (cell) } } @else { td class=(column.class) { (cell) } }
                                }
                            }
                        }
                    }
                }
                (pager(self.here, page, PAGE_ROWS, total))
            }
        }
    }

    fn order(&self) -> impl Fn(&Row, &Row) -> Ordering + use<Row> {
        let (compare, settle) = (self.sorted_by.compare, self.base.compare);
        let is_descending = self.is_descending;
        move |a, b| {
            let order = compare(a, b).then_with(|| settle(a, b));
            if is_descending { order.reverse() } else { order }
        }
    }

    fn header(&self) -> Markup {
        let (direction, turn) =
            if self.is_descending { ("descending", "") } else { ("ascending", "-") };
        html! {
            thead { tr {
                @for column in self.columns {
                    @let is_chosen = column.sort == self.sorted_by.sort;
                    @let sort = if is_chosen { format!("{turn}{}", column.name()) } else { column.sort.into() };
                    th class=(column.class) scope="col" aria-sort=[is_chosen.then_some(direction)] {
                        a href=(self.here.with("sort", sort)) { (column.title) }
                    }
                }
            } }
        }
    }
}

impl<Row> Column<Row> {
    fn name(&self) -> &'static str {
        self.sort.trim_start_matches('-')
    }
}

impl<Row> Leaders<Row> {
    pub fn new(most: usize) -> Self {
        Self { most, rows: Vec::new(), bar: None, seen: 0 }
    }

    pub fn add(&mut self, row: Row, order: impl Fn(&Row, &Row) -> Ordering) {
        self.seen += 1;
        if self.bar.as_ref().is_none_or(|bar| order(&row, bar).is_lt()) {
            self.rows.push(row);
        }
        if self.rows.len() > 2 * self.most + 256 {
            self.trim(order);
        }
    }

    pub fn sorted(mut self, order: impl Fn(&Row, &Row) -> Ordering) -> Vec<Row> {
        self.trim(&order);
        self.rows.sort_unstable_by(order);
        self.rows
    }

    fn trim(&mut self, order: impl Fn(&Row, &Row) -> Ordering) {
        if self.rows.len() > self.most {
            self.rows.select_nth_unstable_by(self.most, order);
            self.bar = self.rows.drain(self.most..).next();
        }
    }
}

pub fn page_number(here: &Address) -> Result<usize, WebError> {
    let text = here.get(PAGE).unwrap_or("1");
    let number = text.parse().ok().filter(|number| (1..=1_000_000).contains(number));
    number.ok_or_else(|| WebError::BadRequest(format!("page is {text:?}, not from 1 to 1000000")))
}

/// Says which rows are shown, with links to the others.
pub fn pager(here: &Address, page: usize, page_rows: usize, total: usize) -> Markup {
    let last = total.div_ceil(page_rows);
    let link = |words, page| html! { a.button href=(here.with(PAGE, page)) { (words) } };
    html! {
        nav.heading aria-label="Pages" {
            span.soft {
                (text::count((page - 1) * page_rows + 1)) "–" (text::count(total.min(page * page_rows)))
                " of " (text::count(total))
            }
            div.row {
                @if page > 1 { (link("First", 1)) (link("Previous", page - 1)) }
                @if page < last { (link("Next", page + 1)) (link("Last", last)) }
            }
        }
    }
}

/// As people sort names: in any case, and `n9` before `n10`.
pub fn naturally(a: &str, b: &str) -> Ordering {
    /// Takes a number or a letter from the front.
    fn token<'a>(rest: &mut &'a [u8]) -> Option<(u8, usize, &'a [u8])> {
        let first = rest.first()?.to_ascii_lowercase();
        let digits = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let number = &rest[..digits];
        *rest = &rest[digits.max(1)..];
        Some((if digits > 0 { b'0' } else { first }, digits, number))
    }
    // Host names share long beginnings. A number in which they part is compared whole.
    let (left, right) = (a.as_bytes(), b.as_bytes());
    let same = left.iter().zip(right).take_while(|(a, b)| a == b).count();
    let start = left[..same].iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |at| at + 1);
    let (mut left, mut right) = (&left[start..], &right[start..]);
    let tokens = std::iter::from_fn(|| token(&mut left));
    tokens.cmp(std::iter::from_fn(|| token(&mut right))).then_with(|| a.cmp(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_leaders_are_the_start_of_a_full_sort() {
        for most in [0, 1, 50, 6000] {
            let mut leaders = Leaders::new(most);
            (0..5003).for_each(|n| leaders.add(n * 1999 % 5003, usize::cmp));
            assert_eq!(leaders.sorted(usize::cmp), Vec::from_iter(0..most.min(5003)));
        }
    }

    #[test]
    fn numbers_in_names_sort_by_value() {
        let mut names = ["n10", "n100", "n19", "N9b", "n9", "10.0.0.10", "10.0.0.2", "", "é"];
        names.sort_by(|a, b| naturally(a, b));
        assert_eq!(names, ["", "10.0.0.2", "10.0.0.10", "n9", "N9b", "n10", "n19", "n100", "é"]);
    }
}
