//! What is made before zero is compiled: the `say!` macro, and the layout of an optimised binary.

mod layout;
mod messages;

use std::error::Error;

fn main() -> Result<(), Box<dyn Error>> {
    messages::generate()?;
    layout::instruct_linker()
}
