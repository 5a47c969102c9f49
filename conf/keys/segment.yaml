# @package _global_
out: runs/segmented
image: null          # a NIfTI angiogram, or a folder of them, to label
model: null          # the folder of a trained model
train: null          # a folder of ID_image.nii.gz and ID_label.nii.gz to train on
test: []             # subjects held out; by default every fifth
architecture: multitask  # or unet, the single-task network
window: [0, 2000]    # intensities are cut to this
voxel_mm: null       # replaces a missing or wrong voxel size
numbering: null      # of training labels that are ambiguous; as for measure
width: 8             # channels of the first level
patch: 64            # pixels; a multiple of 16
batch: 16
learning_rate: 0.01
epochs: null         # of 25 batches each; 40, or 200 if the labels name each artery
seed: 0
