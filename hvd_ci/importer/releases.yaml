# What `hvd-ci init` chooses a baseline from. In each list, it takes the first that the project's
# requirements and the compatibility rules allow.
python: [3.10, 3.11, 3.9, 3.12, 3.8, 3.13, 3.7, 3.14]

# `python` is the first and the last that a release is for, and `with` is what it has to go with.
# A release that a project pins, and that is not here, goes by another of its series.
packages:
  horovod:
    releases:
      0.28.1: {python: [3.7, 3.14]}
      0.27.0: {python: [3.7, 3.10]}
      0.26.1: {python: [3.7, 3.10]}
      0.25.0: {python: [3.7, 3.10]}
      0.24.3: {python: [3.7, 3.10]}
      0.23.0: {python: [3.7, 3.10]}
      0.22.1: {python: [3.7, 3.10]}
      0.21.3: {python: [3.7, 3.10]}

  # The first framework is also that of a project which shows no sign of any.
  torch:
    implied-by: .*torch.*|lightning.*|timm|accelerate|deepspeed
    releases:
      2.13.0: {python: [3.10, 3.14], with: [torchvision==0.28.0, torchaudio>=2.11, horovod>=0.28]}
      2.12.1: {python: [3.10, 3.14], with: [torchvision==0.27.1, torchaudio>=2.11, horovod>=0.28]}
      2.12.0: {python: [3.10, 3.14], with: [torchvision==0.27.0, torchaudio>=2.11, horovod>=0.28]}
      2.11.0: {python: [3.10, 3.14], with: [torchvision==0.26.0, torchaudio==2.11.0, horovod>=0.28]}
      2.10.0: {python: [3.10, 3.14], with: [torchvision==0.25.0, torchaudio==2.10.0, horovod>=0.28]}
      2.9.1: {python: [3.10, 3.14], with: [torchvision==0.24.1, torchaudio==2.9.1, horovod>=0.28]}
      2.9.0: {python: [3.10, 3.14], with: [torchvision==0.24.0, torchaudio==2.9.0, horovod>=0.28]}
      2.8.0: {python: [3.9, 3.13], with: [torchvision==0.23.0, torchaudio==2.8.0, horovod>=0.28]}
      2.7.1: {python: [3.9, 3.13], with: [torchvision==0.22.1, torchaudio==2.7.1, horovod>=0.28]}
      2.7.0: {python: [3.9, 3.13], with: [torchvision==0.22.0, torchaudio==2.7.0, horovod>=0.28]}
      2.6.0: {python: [3.9, 3.13], with: [torchvision==0.21.0, torchaudio==2.6.0, horovod>=0.28]}
      2.5.1: {python: [3.9, 3.12], with: [torchvision==0.20.1, torchaudio==2.5.1, horovod>=0.28]}
      2.5.0: {python: [3.9, 3.12], with: [torchvision==0.20.0, torchaudio==2.5.0, horovod>=0.28]}
      2.4.1: {python: [3.8, 3.12], with: [torchvision==0.19.1, torchaudio==2.4.1, horovod>=0.28]}
      2.4.0: {python: [3.8, 3.12], with: [torchvision==0.19.0, torchaudio==2.4.0, horovod>=0.28]}
      2.3.1: {python: [3.8, 3.12], with: [torchvision==0.18.1, torchaudio==2.3.1, horovod>=0.28]}
      2.3.0: {python: [3.8, 3.12], with: [torchvision==0.18.0, torchaudio==2.3.0, horovod>=0.28]}
      2.2.2: {python: [3.8, 3.12], with: [torchvision==0.17.2, torchaudio==2.2.2, horovod>=0.28]}
      2.2.1: {python: [3.8, 3.12], with: [torchvision==0.17.1, torchaudio==2.2.1, horovod>=0.28]}
      2.2.0: {python: [3.8, 3.12], with: [torchvision==0.17.0, torchaudio==2.2.0, horovod>=0.28]}
      2.1.2: {python: [3.8, 3.11], with: [torchvision==0.16.2, torchaudio==2.1.2, horovod>=0.28]}
      2.1.1: {python: [3.8, 3.11], with: [torchvision==0.16.1, torchaudio==2.1.1, horovod>=0.28]}
      2.1.0: {python: [3.8, 3.11], with: [torchvision==0.16.0, torchaudio==2.1.0, horovod>=0.28]}
      2.0.1: {python: [3.8, 3.11], with: [torchvision==0.15.2, torchaudio==2.0.2, horovod>=0.28]}
      2.0.0: {python: [3.8, 3.11], with: [torchvision==0.15.1, torchaudio==2.0.1, horovod>=0.28]}
      1.13.1: {python: [3.7, 3.10], with: [torchvision==0.14.1, torchaudio==0.13.1]}
      1.13.0: {python: [3.7, 3.10], with: [torchvision==0.14.0, torchaudio==0.13.0]}
      1.12.1: {python: [3.7, 3.10], with: [torchvision==0.13.1, torchaudio==0.12.1]}
      1.12.0: {python: [3.7, 3.10], with: [torchvision==0.13.0, torchaudio==0.12.0]}
      1.11.0: {python: [3.7, 3.10], with: [torchvision==0.12.0, torchaudio==0.11.0]}
      1.10.2: {python: [3.7, 3.9], with: [torchvision==0.11.3, torchaudio==0.10.2]}
      1.10.1: {python: [3.7, 3.9], with: [torchvision==0.11.2, torchaudio==0.10.1]}
      1.10.0: {python: [3.7, 3.9], with: [torchvision==0.11.1, torchaudio==0.10.0]}
      1.9.1: {python: [3.7, 3.9], with: [torchvision==0.10.1, torchaudio==0.9.1]}
      1.9.0: {python: [3.7, 3.9], with: [torchvision==0.10.0, torchaudio==0.9.0]}
      1.8.1: {python: [3.7, 3.9], with: [torchvision==0.9.1, torchaudio==0.8.1]}
      1.8.0: {python: [3.7, 3.9], with: [torchvision==0.9.0, torchaudio==0.8.0]}
      1.7.1: {python: [3.7, 3.9], with: [torchvision==0.8.2, torchaudio==0.7.2]}
      1.7.0: {python: [3.7, 3.8], with: [torchvision==0.8.1, torchaudio==0.7.0]}
      1.6.0: {python: [3.7, 3.8], with: [torchvision==0.7.0, torchaudio==0.6.0]}
      1.5.1: {python: [3.7, 3.8], with: [torchvision==0.6.1, torchaudio==0.5.1]}
      1.5.0: {python: [3.7, 3.8], with: [torchvision==0.6.0, torchaudio==0.5.0]}
      2.14.1: {python: [3.10, 3.14], with: [torchvision==0.29.1, torchaudio>=2.11, horovod>=0.28]}
      2.16.0: {python: [3.11, 3.14], with: [torchvision>=0.30, torchaudio>=2.11, horovod>=0.28]}

  # Horovod's Keras optimizer needs Keras 2, so the releases that bring Keras 3 come last.
  tensorflow:
    implied-by: tensorflow.*|tf-.*|keras.*
    releases:
      2.15.1: {python: [3.9, 3.11], with: [keras==2.15.*, horovod>=0.28]}
      2.14.1: {python: [3.9, 3.11], with: [keras==2.14.*, horovod>=0.28]}
      2.13.1: {python: [3.8, 3.11], with: [keras==2.13.*, horovod>=0.28]}
      2.12.1: {python: [3.8, 3.11], with: [keras==2.12.*, horovod>=0.28]}
      2.11.0: {python: [3.7, 3.10], with: [keras==2.11.*]}
      2.10.1: {python: [3.7, 3.10], with: [keras==2.10.*]}
      2.9.3: {python: [3.7, 3.10], with: [keras==2.9.*]}
      2.8.4: {python: [3.7, 3.10], with: [keras==2.8.*]}
      2.7.4: {python: [3.7, 3.9], with: [keras==2.7.*]}
      2.6.5: {python: [3.7, 3.9], with: [keras==2.6.*]}
      2.5.3: {python: [3.7, 3.9], with: [keras<2.6]}
      2.4.4: {python: [3.7, 3.8], with: [keras<2.6]}
      2.3.4: {python: [3.7, 3.8], with: [keras<2.6]}
      2.2.3: {python: [3.7, 3.8], with: [keras<2.6]}
      2.1.4: {python: [3.7, 3.7], with: [keras<2.6]}
      2.0.4: {python: [3.7, 3.7], with: [keras<2.6]}
      1.15.5: {python: [3.7, 3.7], with: [keras<2.6]}
      2.18.1: {python: [3.9, 3.12], with: [keras>=3, horovod>=0.28]}
      2.17.1: {python: [3.9, 3.12], with: [keras>=3, horovod>=0.28]}
      2.16.2: {python: [3.9, 3.12], with: [keras>=3, horovod>=0.28]}
      2.22.0: {python: [3.10, 3.14], with: [keras>=3, horovod>=0.28]}
      2.21.0: {python: [3.10, 3.13], with: [keras>=3, horovod>=0.28]}
      2.20.0: {python: [3.9, 3.13], with: [keras>=3, horovod>=0.28]}
      2.19.1: {python: [3.9, 3.12], with: [keras>=3, horovod>=0.28]}

  mxnet:
    implied-by: mxnet.*|gluon(cv|nlp)
    releases:
      1.9.1: {python: [3.7, 3.11]}
      1.8.0.post0: {python: [3.7, 3.10]}
      1.7.0.post2: {python: [3.7, 3.10]}
      1.5.1.post0: {python: [3.7, 3.8]}
