//! The nodes that have room, least used first.

use crate::NodeKey;
use crate::table::Key;

const BANDS: usize = 64;

/// Nodes in bands by the fraction in use. Bands make a move constant work, which an exact order
/// of ten thousand nodes would not be.
#[derive(Debug)]
pub struct IdleNodes {
    bands: [Vec<NodeKey>; BANDS],
    /// A bit for each band that has nodes.
    occupied: u64,
    /// By node: its band, and its position there.
    places: Vec<Option<(u8, u32)>>,
}

impl Default for IdleNodes {
    fn default() -> Self {
        Self { bands: std::array::from_fn(|_| Vec::new()), occupied: 0, places: Vec::new() }
    }
}

impl IdleNodes {
    /// The nodes, least used first.
    #[inline]
    pub fn least_used(&self) -> impl Iterator<Item = NodeKey> {
        let from_first = &self.bands[self.occupied.trailing_zeros() as usize..];
        from_first.iter().flat_map(|band| band.iter().rev()).copied()
    }

    /// The least used node, after passing over `skip` others.
    #[inline]
    pub fn nth(&self, skip: usize) -> Option<NodeKey> {
        self.least_used().nth(skip)
    }

    /// Files a node under the fraction of it that is in use, or takes it out for `None`.
    #[inline]
    pub fn set(&mut self, node: NodeKey, used: Option<f64>) {
        // Band 0 is for empty nodes only, so that each gets one container before any gets two.
        let band_of = |used: f64| u8::from(used > 0.0) + (used.min(1.0) * (BANDS - 2) as f64) as u8;
        let band = used.map(band_of);
        if self.places.len() <= node.index() {
            self.places.resize(node.index() + 1, None);
        }
        let place = self.places[node.index()];
        if place.map(|(band, _)| band) == band {
            return;
        }
        if let Some((band, position)) = place {
            let nodes = &mut self.bands[usize::from(band)];
            nodes.swap_remove(position as usize);
            if let Some(moved) = nodes.get(position as usize) {
                self.places[moved.index()] = place;
            }
            self.occupied &= !(u64::from(nodes.is_empty()) << band);
        }
        self.places[node.index()] = band.map(|band| {
            let nodes = &mut self.bands[usize::from(band)];
            nodes.push(node);
            self.occupied |= 1 << band;
            (band, nodes.len() as u32 - 1)
        });
    }
}
