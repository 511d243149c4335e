//! Checksums, hashes and a cipher. Most choose their code by asking the processor.

probes! {
    fn crc32(input) -> u32 {
        crc32fast::hash(input.message())
    }

    fn xxhash(input) -> [u64; 2] {
        use xxhash_rust::{xxh3::xxh3_64, xxh32::xxh32};
        [xxh3_64(input.message()), xxh32(input.message(), 7).into()]
    }

    fn siphash(input) -> u64 {
        siphasher::sip::SipHasher13::new_with_key(&input.bytes(0)).hash(input.message())
    }

    fn sha256(input) -> [u8; 32] {
        use sha2::Digest;
        sha2::Sha256::digest(input.message()).into()
    }

    #[cfg(feature = "heavy")]
    fn sha512_of_the_previous_release(input) -> [u8; 64] {
        use sha2_previous::Digest;
        sha2_previous::Sha512::digest(input.message()).into()
    }

    #[cfg(feature = "heavy")]
    fn sha3_256(input) -> [u8; 32] {
        use sha3::Digest;
        sha3::Sha3_256::digest(input.message()).into()
    }

    #[cfg(feature = "heavy")]
    fn blake2s(input) -> [u8; 32] {
        use blake2::Digest;
        blake2::Blake2s256::digest(input.message()).into()
    }

    #[cfg(feature = "heavy")]
    fn blake3_of_a_block(input) -> [u8; 32] {
        blake3::hash(&input.bytes::<64>(0)).into()
    }

    #[cfg(feature = "heavy")]
    fn aes128(input) -> [u8; 16] {
        use aes::cipher::{BlockCipherEncrypt, KeyInit};
        let mut block = input.bytes::<16>(16).into();
        aes::Aes128::new(&input.bytes::<16>(0).into()).encrypt_block(&mut block);
        block.into()
    }
}
