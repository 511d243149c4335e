//! A camera with a thin lens.

use crate::light::in_disc;
use crate::scene::{Ray, Sphere};
use aptus::{Pod, Zeroable};
use fastrand::Rng;
use glam::{Vec2, Vec3, vec3};

const EYE: Vec3 = vec3(0.6, 3.6, 9.5);
const TARGET: Vec3 = vec3(0.0, 0.55, 0.0);
/// The picture's height at a distance of one.
const FIELD: f32 = 0.44;
const LENS_RADIUS: f32 = 0.09;

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
pub struct Camera {
    forward: Vec3,
    right: Vec3,
    down: Vec3,
    focus: f32,
}

impl Camera {
    /// Focuses on what is in the middle of the picture, which the host finds with the kernel's code.
    pub fn focused_on(spheres: &[Sphere]) -> Self {
        let forward = (TARGET - EYE).normalize();
        let right = forward.cross(Vec3::Y).normalize();
        let middle = Ray {
            origin: EYE,
            direction: forward,
        }
        .first_hit(spheres);
        Self {
            forward,
            right,
            down: forward.cross(right),
            focus: middle.map_or(EYE.distance(TARGET), |hit| hit.point.distance(EYE)),
        }
    }

    /// A ray through `point`, which is measured from the middle of the picture, in its heights.
    pub(crate) fn ray(&self, point: Vec2, rng: &mut Rng) -> Ray {
        let across = |offset: Vec2| self.right * offset.x + self.down * offset.y;
        let sharp = (self.forward + across(point * FIELD)) * self.focus;
        let on_lens = across(in_disc(rng) * LENS_RADIUS);
        Ray {
            origin: EYE + on_lens,
            direction: (sharp - on_lens).normalize(),
        }
    }
}
