#!/usr/bin/env bash
# A grid across a SLURM array, one GPU a task:  sbatch experiments/slurm_grid.sh experiments/grids/llp_paper.yaml
# Submit it again to finish what timed out. `lightning grid FILE --no-run --config experiments/a100.yaml` shows the table.
#SBATCH --job-name=llp-grid
#SBATCH --array=0-15
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=4
#SBATCH --mem=32G
#SBATCH --time=24:00:00
set -euo pipefail
srun llp-lightning grid "$@" --config experiments/a100.yaml
