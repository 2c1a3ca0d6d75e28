//! An order that is kept, not re-sorted.

/// A place in an order, as a policy computes it. The lowest goes first, and no two are equal.
pub type Rank = u128;

/// A member's handle on its entry in a [`Ranking`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seat(u32);

/// A binary heap whose entries can be moved or removed through their [`Seat`].
///
/// One vector holds everything, so that a small ranking is one cache miss: cell `i` has the heap's
/// entry `i`, and also the heap position of seat `i`. Entries past `len` hold the unused seats.
#[derive(Debug, Default)]
pub struct Ranking {
    cells: Vec<Cell>,
    len: usize,
}

#[derive(Clone, Copy, Debug)]
struct Cell {
    rank: Rank,
    member: u32,
    seat: u32,
    position_of_seat: u32,
}

impl Ranking {
    /// The first member and its rank.
    #[inline]
    pub fn head(&self) -> Option<(u32, Rank)> {
        self.cells[..self.len].first().map(|cell| (cell.member, cell.rank))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The members and their ranks, in no useful order.
    pub fn members(&self) -> impl Iterator<Item = (u32, Rank)> {
        self.cells[..self.len].iter().map(|cell| (cell.member, cell.rank))
    }

    /// The rank held by a seat.
    pub fn rank_of(&self, seat: Seat) -> Rank {
        self.cells[self.position(seat)].rank
    }

    /// Gives `member` a new rank, or takes it out for `None`. Returns its seat from now on.
    #[inline]
    pub fn set(&mut self, seat: Option<Seat>, member: u32, rank: Option<Rank>) -> Option<Seat> {
        match (seat, rank) {
            (None, None) => None,
            (Some(seat), None) => {
                self.remove(seat);
                None
            }
            (seat, Some(rank)) => {
                let seat = seat.unwrap_or_else(|| self.append());
                self.sift(self.position(seat), rank, member, seat.0);
                Some(seat)
            }
        }
    }

    fn position(&self, seat: Seat) -> usize {
        self.cells[seat.0 as usize].position_of_seat as usize
    }

    fn append(&mut self) -> Seat {
        if self.len == self.cells.len() {
            let seat = self.len as u32;
            self.cells.push(Cell { rank: 0, member: 0, seat, position_of_seat: seat });
        }
        self.len += 1;
        Seat(self.cells[self.len - 1].seat)
    }

    fn remove(&mut self, seat: Seat) {
        let position = self.position(seat);
        self.len -= 1;
        let last = self.cells[self.len];
        self.place(self.len, 0, 0, seat.0);
        if position < self.len {
            self.sift(position, last.rank, last.member, last.seat);
        }
    }

    /// Moves the hole at `position` to where `rank` belongs, and fills it.
    fn sift(&mut self, mut position: usize, rank: Rank, member: u32, seat: u32) {
        while position > 0 && rank < self.cells[(position - 1) / 2].rank {
            position = self.fill_from(position, (position - 1) / 2);
        }
        loop {
            let mut child = 2 * position + 1;
            if child + 1 < self.len {
                child += usize::from(self.cells[child + 1].rank < self.cells[child].rank);
            }
            if child >= self.len || rank < self.cells[child].rank {
                break;
            }
            position = self.fill_from(position, child);
        }
        self.place(position, rank, member, seat);
    }

    #[inline]
    fn fill_from(&mut self, hole: usize, source: usize) -> usize {
        let cell = self.cells[source];
        self.place(hole, cell.rank, cell.member, cell.seat);
        source
    }

    #[inline]
    fn place(&mut self, position: usize, rank: Rank, member: u32, seat: u32) {
        let cell = &mut self.cells[position];
        (cell.rank, cell.member, cell.seat) = (rank, member, seat);
        self.cells[seat as usize].position_of_seat = position as u32;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_head_is_the_lowest_rank_after_any_change() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut ranking = Ranking::default();
        let mut members: [(Option<Seat>, Option<Rank>); 40] = [(None, None); 40];
        for _ in 0..20_000 {
            let member = random.usize(..members.len());
            let rank = (random.u8(..3) > 0).then(|| random.u128(..100) * 64 + member as Rank);
            members[member] = (ranking.set(members[member].0, member as u32, rank), rank);
            let ranked = members.iter().zip(0..).filter_map(|(m, index)| Some((index, m.1?)));
            assert_eq!(ranking.head(), ranked.min_by_key(|&(_, rank)| rank));
            for &(seat, rank) in &members {
                assert_eq!(seat.map(|seat| ranking.rank_of(seat)), rank);
            }
        }
    }
}
