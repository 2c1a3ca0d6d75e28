//! The files in which the stock ResourceManager keeps labels: a mirror, and a log of later edits.

use std::path::Path;
use std::{fs, io};

use hadoop_proto::Message;
use hadoop_proto::yarn::{
    AddToClusterNodeLabelsRequestProto, RemoveFromClusterNodeLabelsRequestProto,
    ReplaceLabelsOnNodeRequestProto,
};

use crate::embedded::write_durably;

const MIRROR: &str = "nodelabel.mirror";
const EDIT_LOG: &str = "nodelabel.editlog";

/// The labels and their nodes, as the two calls that would set them up.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Labels {
    pub labels: AddToClusterNodeLabelsRequestProto,
    /// A host, which has port 0, comes before its nodes.
    pub nodes: ReplaceLabelsOnNodeRequestProto,
}

/// The mirror with the edits applied, if `dir` has either.
pub fn read(dir: &Path) -> io::Result<Option<Labels>> {
    let read = |name: &str| match fs::read(dir.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    };
    let mirror = match read(MIRROR)? {
        None => read(&format!("{MIRROR}.old"))?,
        found => found,
    };
    let edits = read(EDIT_LOG)?;
    if mirror.is_none() && edits.is_none() {
        return Ok(None);
    }
    let mirror = mirror.map_or(Some(Labels::default()), |bytes| Labels::decode(&bytes));
    let mut labels = mirror.ok_or_else(|| io::Error::other(format!("{MIRROR} is damaged")))?;
    let mut edits = edits.as_deref().unwrap_or_default();
    // A crash can leave half an edit at the end, which was never acknowledged.
    while labels.apply_edit(&mut edits).is_some() {}
    labels.nodes.node_to_labels.sort_by_key(|entry| entry.node_id.as_ref().map(|node| node.port()));
    Ok(Some(labels))
}

/// Whether another program has made edits since the last [`write`].
pub fn has_edits(dir: &Path) -> bool {
    dir.join(EDIT_LOG).metadata().is_ok_and(|log| log.len() > 0)
}

/// Replaces the mirror, and empties the log.
pub fn write(dir: &Path, labels: &Labels) -> io::Result<()> {
    fs::create_dir_all(dir)?;
    write_durably(&dir.join(MIRROR), &labels.encode())?;
    write_durably(&dir.join(EDIT_LOG), &[])
}

impl Labels {
    /// From the content of a mirror.
    pub fn decode(mut bytes: &[u8]) -> Option<Self> {
        let labels = next(&mut bytes)?;
        let nodes = if bytes.is_empty() { Default::default() } else { next(&mut bytes)? };
        Some(Self { labels, nodes })
    }

    /// As the content of a mirror.
    pub fn encode(&self) -> Vec<u8> {
        let labels = self.labels.encode_length_delimited_to_vec();
        [labels, self.nodes.encode_length_delimited_to_vec()].concat()
    }

    fn apply_edit(&mut self, edits: &mut &[u8]) -> Option<()> {
        let (code, rest) = edits.split_first_chunk()?;
        *edits = rest;
        match i32::from_be_bytes(*code) {
            0 => self.add(next(edits)?),
            1 => self.replace(next(edits)?),
            2 => self.remove(next(edits)?),
            _ => return None,
        }
        Some(())
    }

    fn add(&mut self, request: AddToClusterNodeLabelsRequestProto) {
        for label in request.node_labels {
            if self.labels.node_labels.iter().all(|known| known.name != label.name) {
                self.labels.node_labels.push(label);
            }
        }
    }

    fn replace(&mut self, request: ReplaceLabelsOnNodeRequestProto) {
        let nodes = &mut self.nodes.node_to_labels;
        for entry in request.node_to_labels {
            let Some(target) = entry.node_id.clone() else { continue };
            // A host's label replaces those of its nodes.
            nodes.retain(|known| {
                let node = known.node_id.as_ref().filter(|node| node.host == target.host);
                !node.is_some_and(|node| target.port() == 0 || node.port == target.port)
            });
            nodes.push(entry);
        }
    }

    fn remove(&mut self, request: RemoveFromClusterNodeLabelsRequestProto) {
        let stays = |name: &str| request.node_labels.iter().all(|removed| removed != name);
        self.labels.node_labels.retain(|label| stays(label.name()));
        self.labels.deprecated_node_labels.retain(|name| stays(name));
        for entry in &mut self.nodes.node_to_labels {
            entry.node_labels.retain(|name| stays(name));
        }
    }
}

fn next<M: Message + Default>(bytes: &mut &[u8]) -> Option<M> {
    M::decode_length_delimited(bytes).ok()
}
