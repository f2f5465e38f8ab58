//! Checks that every call in a program can be inlined: there is no recursion, and the result has a sane size.

use clutch_ir::MAX_INSTRUCTIONS;

use crate::Failure;

/// A function, as far as inlining cares.
pub struct Caller {
    pub name: String,
    pub instructions: u64,
    /// The index of the callee of each call.
    pub callees: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Visit {
    New,
    Open,
    Inlined(u64),
}

/// Returns the length of the longest chain of calls that starts in each function.
pub fn check(functions: &[Caller]) -> Result<Vec<usize>, Failure> {
    let mut heights = vec![0; functions.len()];
    let mut visits = vec![Visit::New; functions.len()];
    for root in 0..functions.len() {
        // Each frame is a function, the calls that are already counted, and its size with them.
        let mut path = vec![(root, 0, functions[root].instructions)];
        while let Some((function, next, size)) = path.last_mut() {
            if *size > MAX_INSTRUCTIONS as u64 {
                return Err(Failure::error(format_args!(
                    "'{}' has more than {MAX_INSTRUCTIONS} instructions once its calls are inlined",
                    functions[*function].name
                )));
            }
            let Some(&callee) = functions[*function].callees.get(*next) else {
                visits[*function] = Visit::Inlined(*size);
                path.pop();
                continue;
            };
            visits[*function] = Visit::Open;
            match visits[callee] {
                Visit::New => path.push((callee, 0, functions[callee].instructions)),
                Visit::Inlined(more) => {
                    (*next, *size) = (*next + 1, *size + more);
                    heights[*function] = heights[*function].max(heights[callee] + 1);
                }
                Visit::Open => {
                    let cycle = path.iter().map(|frame| frame.0).skip_while(|&function| function != callee);
                    let names: Vec<_> = cycle.chain([callee]).map(|function| &*functions[function].name).collect();
                    return Err(Failure::error(format_args!(
                        "OpenCL does not allow recursion: {}",
                        names.join(" -> ")
                    )));
                }
            }
        }
    }
    Ok(heights)
}
