use aptus::prelude::*;

fn aspects() {
    if_device_has!(fp65 {} else if gpu, atomic_64 {});
    if_device_has!({} else {});
    if_device_has!(fp64 {} else 1);
}

fn architectures() {
    if_architecture_is!(sm90 {});
    if_architecture_is!(x86_64..=sm_90 {});
    if_architecture_is!(sm_90..sm_80 {});
}

fn main() {}
