//! Colour spaces.

probes! {
    fn color_spaces(input) -> [f32; 3] where within(1e-4) {
        use color::{Hsl, Oklab, OpaqueColor, Srgb};
        let [hue, saturation, lightness] = input.floats(0);
        let hsl = OpaqueColor::<Hsl>::new([360.0 * hue, 100.0 * saturation, 100.0 * lightness]);
        hsl.convert::<Srgb>().convert::<Oklab>().components
    }

    #[cfg(feature = "heavy")]
    fn palette_spaces(input) -> [f32; 3] where within(1e-3) {
        use palette::{FromColor, Hsv, Lab, Mix, ShiftHue, Srgb};
        let [red, green, blue] = input.bytes(0);
        let linear = Srgb::new(red, green, blue).into_linear::<f32>();
        let shifted = Srgb::from_color(Hsv::from_color(Srgb::from(input.floats::<3>(1))).shift_hue(40.0));
        Lab::from_color(linear.mix(shifted.into_linear(), 0.25)).into()
    }
}
