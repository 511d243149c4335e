//! Runs each spelling once, with no timing.

use aptus::prelude::*;

#[test]
fn every_spelling_gives_the_bits_of_the_host() -> aptus::Result<()> {
    const SIZE: usize = 192;
    let queue = Queue::new(&Device::best()?)?;
    for algorithm in aptus_spellings::ALL {
        let data = algorithm.make_inputs(SIZE);
        let inputs = [queue.buffer(&data[0])?, queue.buffer(&data[1])?];
        for spelling in algorithm.spellings {
            let mut results = queue.zeroed(SIZE * algorithm.result_words)?;
            (spelling.launch)(&queue, SIZE, &inputs, &mut results)?;
            let is_right = algorithm.is_right(&data, &results.to_vec()?);
            assert!(is_right, "`{}` of `{}`", spelling.name, algorithm.name);
        }
    }
    Ok(())
}
