//! Where the arithmetic runs: the CPU, or with the `cuda` feature the first NVIDIA GPU.

use burn_tensor::backend::Backend;
use burn_tensor::{Tensor, TensorData};
use rand::RngExt;
use rand_pcg::Pcg64Mcg;

#[cfg(not(feature = "cuda"))]
pub type Compute = burn_flex::Flex;
#[cfg(feature = "cuda")]
pub type Compute = burn::backend::Cuda;

/// The same backend, with gradients.
pub type Differentiable = burn_autodiff::Autodiff<Compute>;

const GPU: bool = cfg!(feature = "cuda");

/// The rows that are worked on together. On the CPU their activations should stay in the cache.
pub const MICRO_BATCH: usize = if GPU { 2048 } else { 16 };

/// Whether the device that this build computes on can be used.
pub fn available() -> bool {
    // burn reports a missing driver or device only by panicking.
    !GPU || std::panic::catch_unwind(|| to_vec(matrix::<Compute>(&[1.0], 1) + 1.0) == [2.0])
        .unwrap_or(false)
}

/// A tensor of values that are given row after row.
pub fn matrix<B: Backend>(values: &[f32], columns: usize) -> Tensor<B, 2> {
    let data = TensorData::new(values.to_vec(), [values.len() / columns, columns]);
    Tensor::from_data(data, &Default::default())
}

pub fn to_vec<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Vec<f32> {
    tensor.into_data().into_vec().expect("every tensor here is of f32")
}

/// Zeroes a random share of the values, and scales up the rest to make up for them.
pub fn drop_out<B: Backend, const D: usize>(
    values: Tensor<B, D>,
    share: f32,
    rng: &mut Pcg64Mcg,
) -> Tensor<B, D> {
    let kept = 1.0 - share;
    if GPU {
        let keep = burn_tensor::Distribution::Bernoulli(kept.into());
        return values.random_like(keep) * values / kept;
    }

    // The backend has one generator for all threads, which would make results depend on them.
    let mask = (0..values.shape().num_elements())
        .map(|_| if rng.random::<f32>() < kept { kept.recip() } else { 0.0 });
    Tensor::from_data(TensorData::new(mask.collect(), values.shape()), &values.device()) * values
}
