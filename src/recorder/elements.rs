//! What the parts of a storage hold, as far as commands have shown. A replay's tolerance applies to floats alone.

use std::ops::Range;

use clutch_capture_format::Element;

/// Beyond this many parts, the oldest is forgotten.
const MAX_PARTS: usize = 256;

/// Ranges of bytes, the last written last.
#[derive(Default)]
pub struct Elements(Vec<(Range<u64>, Element)>);

fn covers(outer: &Range<u64>, inner: &Range<u64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

impl Elements {
    pub fn set(&mut self, bytes: Range<u64>, element: Element) {
        self.0.retain(|(part, _)| !covers(&bytes, part));
        if self.0.len() == MAX_PARTS {
            self.0.remove(0);
        }
        self.0.push((bytes, element));
    }

    /// What all of `bytes` hold, or [`Element::Unknown`] if its parts differ or some of it was never set.
    pub fn get(&self, bytes: &Range<u64>) -> Element {
        let (mut parts, mut element) = (Vec::new(), None);
        for (part, found) in self.0.iter().rev().filter(|(part, _)| part.start < bytes.end && bytes.start < part.end) {
            if *element.get_or_insert(*found) != *found {
                break;
            }
            parts.push(part);
        }
        parts.sort_by_key(|part| part.start);
        let reach = parts.iter().fold(bytes.start, |end, part| if part.start <= end { end.max(part.end) } else { end });
        element.filter(|_| reach >= bytes.end).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use Element::{Float, Signed, Unknown};

    use super::*;

    #[test]
    fn a_range_has_a_type_only_if_all_of_it_was_last_given_that() {
        let mut elements = Elements::default();
        elements.set(0..100, Signed(4));
        elements.set(40..60, Float(4));
        elements.set(60..80, Float(4));
        let found = [0..40, 40..80, 50..70, 80..100, 0..100, 76..84, 90..110].map(|bytes| elements.get(&bytes));
        assert_eq!(found, [Signed(4), Float(4), Float(4), Signed(4), Unknown, Unknown, Unknown]);
    }
}
