name: GPUs
description: Which GPUs are free for you, why your jobs wait, and what your group has used.
category: Clusters
icon: fas://microchip
