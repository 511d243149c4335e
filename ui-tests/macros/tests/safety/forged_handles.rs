fn local() -> aptus::Local<[u8; 4]> {
    aptus::Local(std::ptr::null_mut())
}

fn scatter(pointer: *mut [u8]) -> aptus::Scatter<u8> {
    aptus::Scatter(pointer)
}

fn main() {}
