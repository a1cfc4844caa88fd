# A GPU workstation (Linux or Windows, with NVIDIA's driver). From the repository's root:
#   conda env create -f environment.yml && conda activate trtlab && trtlab doctor
name: trtlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - cuda-version=12
  - pycuda
  - cuda-bindings
  - cuda-cupti
  - cuda-pathfinder>=1.4.1
  - onnx
  - ml_dtypes!=0.7.0  # As in pyproject.toml, for its slow import.
  - onnxruntime=*=*cpu*
  - pandas
  - charset-normalizer
  - cloudpickle
  - pillow
  - matplotlib-base
  - ipywidgets
  - anywidget
  - jupyterlab
  - pip
  - pip:
      # NVIDIA ships TensorRT for Python through pip. cu12 matches cuda-version above.
      - tensorrt-cu12
      - --editable .
