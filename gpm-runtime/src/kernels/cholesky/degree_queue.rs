//! Nodes by their degree, in a doubly linked list for each. Among equals, the last to come goes first.

const NONE: u32 = u32::MAX;
/// Higher degrees share a list. No budget allows a front that large.
const HIGHEST: u32 = 1 << 16;

#[derive(Debug, Clone, Copy)]
struct Queued {
    list: u32,
    previous: u32,
    next: u32,
}

const ABSENT: Queued = Queued { list: NONE, previous: NONE, next: NONE };

pub struct DegreeQueue {
    heads: Vec<u32>,
    nodes: Vec<Queued>,
    /// The lists before this one are empty.
    lowest: usize,
}

impl DegreeQueue {
    pub fn new(nodes: usize) -> Self {
        Self { heads: Vec::new(), nodes: vec![ABSENT; nodes], lowest: 0 }
    }

    /// Adds a node, or moves it.
    pub fn put(&mut self, node: u32, degree: u32) {
        self.remove(node);
        let list = degree.min(HIGHEST) as usize;
        if self.heads.len() <= list {
            self.heads.resize(list + 1, NONE);
        }
        let next = std::mem::replace(&mut self.heads[list], node);
        if next != NONE {
            self.nodes[next as usize].previous = node;
        }
        self.nodes[node as usize] = Queued { list: list as u32, previous: NONE, next };
        self.lowest = self.lowest.min(list);
    }

    pub fn remove(&mut self, node: u32) {
        let Queued { list, previous, next } = std::mem::replace(&mut self.nodes[node as usize], ABSENT);
        if previous != NONE {
            self.nodes[previous as usize].next = next;
        } else if list != NONE {
            self.heads[list as usize] = next;
        }
        if next != NONE {
            self.nodes[next as usize].previous = previous;
        }
    }

    /// Takes out a node of the least degree.
    pub fn pop(&mut self) -> Option<u32> {
        self.lowest += self.heads[self.lowest..].iter().position(|&head| head != NONE)?;
        let node = self.heads[self.lowest];
        self.remove(node);
        Some(node)
    }
}
