//! Runs the program as a user would.

use std::io::Cursor;
use std::path::Path;
use std::process::Command;

const WIDTH: usize = 100;

fn picture(name: &str, options: &[&str]) -> Vec<u8> {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let mut command = Command::new(env!("CARGO_BIN_EXE_aptus-path-tracer"));
    command
        .arg(&path)
        .arg(format!("--width={WIDTH}"))
        .arg("--samples=16")
        .args(options);
    assert!(command.status().unwrap().success());
    let file = Cursor::new(std::fs::read(path).unwrap());
    let mut pixels = vec![0; WIDTH * WIDTH / 2 * 3];
    png::Decoder::new(file)
        .read_info()
        .unwrap()
        .next_frame(&mut pixels)
        .unwrap();
    pixels
}

#[test]
fn the_device_paints_the_same_picture_as_the_host() {
    let pixels = picture("device.png", &[]);
    assert!(pixels == picture("host.png", &["--rayon"]));

    let at = |row: usize, col: usize| pixels.as_chunks::<3>().0[row * WIDTH + col].map(u32::from);
    let [red, _, blue] = at(20, 24);
    assert!(red > 2 * blue, "the left sphere is red");
    let [red, _, blue] = at(13, 75);
    assert!(blue > red, "the right sphere mirrors the sky");
}
