//! Spheres on a tiled floor, and where rays meet them.

use aptus::{Pod, Zeroable};
use fastrand::Rng;
use glam::{Vec3, Vec3Swizzles, vec3};

/// A ray does not meet the surface that it leaves.
const NEAREST: f32 = 1e-3;
const FLOOR_RADIUS: f32 = 1000.0;

/// Light passes through a surface, bounces off it as off a mirror, or else scatters.
#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
pub(crate) struct Material {
    pub colour: Vec3,
    /// The share of light that a coat reflects head on: 1 for metal.
    pub shine: f32,
    /// The index of refraction, or 0 if it is opaque.
    pub refraction: f32,
}

impl Material {
    const GLASS: Self = Self {
        colour: Vec3::ONE,
        shine: 0.04,
        refraction: 1.5,
    };

    fn paint(colour: Vec3) -> Self {
        Self {
            colour,
            shine: 0.04,
            refraction: 0.0,
        }
    }

    fn metal(colour: Vec3) -> Self {
        Self {
            shine: 1.0,
            ..Self::paint(colour)
        }
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[bytemuck(crate = "aptus::bytemuck")]
#[repr(C)]
pub struct Sphere {
    centre: Vec3,
    radius: f32,
    material: Material,
}

/// Three large spheres, and small ones strewn around them.
pub fn spheres() -> Vec<Sphere> {
    let resting = |x, z, radius, material| Sphere {
        centre: vec3(x, radius, z),
        radius,
        material,
    };
    let (rust, teal, gold) = (
        vec3(0.7, 0.09, 0.02),
        vec3(0.02, 0.36, 0.45),
        vec3(0.95, 0.68, 0.28),
    );
    let mut spheres = vec![
        resting(-2.3, -0.4, 1.0, Material::paint(rust)),
        resting(0.0, 0.0, 1.0, Material::GLASS),
        resting(2.3, -0.4, 1.0, Material::metal(vec3(0.85, 0.87, 0.9))),
    ];
    let materials = [
        Material::paint(teal),
        Material::metal(gold),
        Material::paint(rust),
        Material::GLASS,
        Material::paint(vec3(0.03, 0.05, 0.2)),
    ];
    let mut rng = Rng::with_seed(7);
    while spheres.len() < 32 {
        let (x, z) = (rng.f32() * 11.0 - 5.5, rng.f32() * 8.0 - 4.7);
        let new = resting(
            x,
            z,
            0.16 + 0.18 * rng.f32(),
            materials[spheres.len() % materials.len()],
        );
        let is_apart = |old: &Sphere| {
            old.centre.xz().distance(new.centre.xz()) > old.radius + new.radius + 0.3
        };
        if spheres.iter().all(is_apart) {
            spheres.push(new);
        }
    }
    spheres
}

#[derive(Clone, Copy)]
pub(crate) struct Ray {
    pub origin: Vec3,
    /// Of length one.
    pub direction: Vec3,
}

pub(crate) struct Hit {
    pub point: Vec3,
    /// It points outwards.
    pub normal: Vec3,
    pub material: Material,
}

impl Ray {
    pub fn first_hit(self, spheres: &[Sphere]) -> Option<Hit> {
        let (mut nearest, mut distance) = (None, f32::INFINITY);
        for (index, sphere) in spheres.iter().enumerate() {
            if let Some(found) = self.distance_to(sphere)
                && found < distance
            {
                (nearest, distance) = (Some(index), found);
            }
        }
        let to_floor = -self.origin.y / self.direction.y;
        if NEAREST < to_floor && to_floor < distance.min(FLOOR_RADIUS) {
            return Some(floor_at(self.origin + self.direction * to_floor));
        }
        let (sphere, point) = (&spheres[nearest?], self.origin + self.direction * distance);
        Some(Hit {
            point,
            normal: (point - sphere.centre).normalize(),
            material: sphere.material,
        })
    }

    pub fn is_blocked(self, spheres: &[Sphere]) -> bool {
        spheres
            .iter()
            .any(|sphere| self.distance_to(sphere).is_some())
    }

    fn distance_to(self, sphere: &Sphere) -> Option<f32> {
        let to_centre = sphere.centre - self.origin;
        let along = to_centre.dot(self.direction);
        let square = sphere.radius * sphere.radius - (to_centre.length_squared() - along * along);
        if square < 0.0 {
            return None;
        }
        let (entry, exit) = (along - square.sqrt(), along + square.sqrt());
        (exit > NEAREST).then_some(if entry > NEAREST { entry } else { exit })
    }
}

fn floor_at(point: Vec3) -> Hit {
    let tile = point.xz().floor().as_ivec2().element_sum();
    let colour = if tile % 2 == 0 {
        vec3(0.5, 0.47, 0.42)
    } else {
        vec3(0.16, 0.17, 0.19)
    };
    Hit {
        point: point.with_y(0.0),
        normal: Vec3::Y,
        material: Material::paint(colour),
    }
}
