order: 4
compose-argument: TORCHVISION_PACKAGE
needs: torch
moves-with: torch
pytorch-index: true
check: none
