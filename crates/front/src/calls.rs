//! Orders functions by their calls, and refuses recursion.

use crate::Failure;

/// A function, as far as its calls go.
pub struct Caller {
    pub name: String,
    /// The index of the callee of each call.
    pub callees: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// The indices of all the functions, each after those that it calls.
pub fn callees_first(functions: &[Caller]) -> Result<Vec<usize>, Failure> {
    let mut order = Vec::with_capacity(functions.len());
    let mut visits = vec![Visit::New; functions.len()];
    for root in 0..functions.len() {
        // Each frame is a function, and its calls that are yet to be followed.
        let mut path = Vec::from_iter((visits[root] == Visit::New).then(|| (root, functions[root].callees.iter())));
        while let Some((function, callees)) = path.last_mut() {
            let Some(&callee) = callees.next() else {
                visits[*function] = Visit::Done;
                order.push(*function);
                path.pop();
                continue;
            };
            visits[*function] = Visit::Open;
            match visits[callee] {
                Visit::New => path.push((callee, functions[callee].callees.iter())),
                Visit::Done => {}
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
    Ok(order)
}
