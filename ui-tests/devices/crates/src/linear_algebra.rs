//! Vectors, matrices and quaternions.

probes! {
    fn glam_simd_types(input) -> [f32; 8] {
        use glam::{Mat4, Quat, Vec3A, Vec4};
        let matrix = Mat4::from_cols_array(&input.floats(0)) + Mat4::IDENTITY * 4.0;
        let solved = matrix.inverse() * Vec4::from(input.floats(16));
        let rotation = Quat::from_array(input.floats(20)).normalize();
        let turned = (rotation * Vec3A::from(input.floats(24)) * 9.0).floor().cross(Vec3A::ONE);
        aptus::bytemuck::cast([solved.to_array(), turned.extend(turned.max_element()).to_array()])
    }

    fn glam_rotations(input) -> [f32; 4] where within(1e-4) {
        use glam::{EulerRot, Quat};
        let [yaw, pitch, roll, share] = input.floats(0);
        let from = Quat::from_euler(EulerRot::YXZ, yaw, pitch, roll);
        from.slerp(Quat::from_rotation_x(2.0), share).to_array()
    }

    #[cfg(feature = "heavy")]
    fn nalgebra_solvers(input) -> [[f32; 4]; 3] {
        use nalgebra::{Matrix4, Vector4};
        let matrix = Matrix4::from_column_slice(&input.floats::<16>(0)) + Matrix4::identity() * 4.0;
        let right = Vector4::from(input.floats::<4>(16));
        [
            (matrix.try_inverse().unwrap() * right).into(),
            matrix.lu().solve(&right).unwrap().into(),
            (matrix.transpose() * matrix).cholesky().unwrap().solve(&right).into(),
        ]
    }

    #[cfg(feature = "heavy")]
    fn nalgebra_eigenvalues(input) -> [f32; 3] where within(1e-4) {
        let matrix = nalgebra::Matrix3::from_column_slice(&input.floats::<9>(0));
        let mut values: [f32; 3] = (matrix + matrix.transpose()).symmetric_eigenvalues().into();
        values.sort_unstable_by(f32::total_cmp);
        values
    }
}
