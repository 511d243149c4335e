//! Follows a path of light backwards, from the camera to the sky.

use crate::scene::{Hit, Ray, Sphere};
use fastrand::Rng;
use glam::{Vec2, Vec3, vec3};

const MAX_BOUNCES: u32 = 8;
const TO_SUN: Vec3 = vec3(-0.64, 0.6, 0.48);
const SUN_RADIUS: f32 = 0.08;
const SUNLIGHT: Vec3 = vec3(1.6, 1.35, 1.0);

/// One sample of the light that arrives against the direction of `ray`.
pub(crate) fn arriving_along(mut ray: Ray, spheres: &[Sphere], rng: &mut Rng) -> Vec3 {
    let (mut light, mut filter) = (Vec3::ZERO, Vec3::ONE);
    for _ in 0..MAX_BOUNCES {
        let Some(hit) = ray.first_hit(spheres) else {
            return light + filter * sky(ray.direction);
        };
        let Hit {
            point,
            normal,
            material,
        } = hit;
        let is_leaving = ray.direction.dot(normal) > 0.0;
        let (facing, ratio) = if is_leaving {
            (-normal, material.refraction)
        } else {
            (normal, material.refraction.recip())
        };
        let direction = if rng.f32() < reflectance(material.shine, -ray.direction.dot(facing)) {
            filter *= Vec3::ONE.lerp(material.colour, material.shine);
            ray.direction.reflect(facing)
        } else if material.refraction > 0.0 {
            match ray.direction.refract(facing, ratio) {
                Vec3::ZERO => ray.direction.reflect(facing),
                refracted => refracted,
            }
        } else {
            filter *= material.colour;
            light += filter * sunlight(&hit, spheres, rng);
            normal + on_sphere(rng)
        };
        ray = Ray {
            origin: point,
            direction: direction.normalize_or(normal),
        };
    }
    light
}

fn sky(direction: Vec3) -> Vec3 {
    vec3(0.6, 0.56, 0.52).lerp(vec3(0.06, 0.16, 0.42), direction.y.max(0.0).sqrt())
}

/// A random path would seldom find the sun, so each matt surface looks for it.
fn sunlight(hit: &Hit, spheres: &[Sphere], rng: &mut Rng) -> Vec3 {
    let direction = (TO_SUN + on_sphere(rng) * SUN_RADIUS).normalize();
    let slant = direction.dot(hit.normal);
    if slant <= 0.0
        || (Ray {
            origin: hit.point,
            direction,
        })
        .is_blocked(spheres)
    {
        return Vec3::ZERO;
    }
    SUNLIGHT * slant
}

/// Schlick's approximation.
fn reflectance(head_on: f32, cosine: f32) -> f32 {
    let grazing = 1.0 - cosine;
    let square = grazing * grazing;
    head_on + (1.0 - head_on) * square * square * grazing
}

pub(crate) fn in_disc(rng: &mut Rng) -> Vec2 {
    loop {
        let point = Vec2::new(rng.f32(), rng.f32()) * 2.0 - 1.0;
        if point.length_squared() < 1.0 {
            return point;
        }
    }
}

/// Marsaglia's method.
fn on_sphere(rng: &mut Rng) -> Vec3 {
    let point = in_disc(rng);
    let square = point.length_squared();
    (point * 2.0 * (1.0 - square).sqrt()).extend(1.0 - 2.0 * square)
}
