#!/usr/bin/env bash
# Makes the records that this folder lacks. It can be stopped at any time, and resumes from the store.
set -euo pipefail
cd "$(dirname "$0")/.."

run() { robench run --seeds 0,1,2 --out leaderboard --only-missing --suite "$@"; }
evaluate() { robench evaluate --out leaderboard --suite "$@"; }

for suite in sentiment-ood sst2-ood nli-ood; do
  run "$suite" --baseline normalise,spell-check,robench-2,online,luu-2023,freelb
done
run nli-ood --baseline syntactic

run sentiment-ood --preset ablations --baseline online --set sampler.name=random,margin,least-confidence,entropy --set sample=3000,6000
run sentiment-ood --preset ablations --generator bae-r,standard,random-swap --set edit_labels=inherited
run sentiment-ood --preset ablations --baseline luu-relabelled,r-drop

run sst2-adversarial --set 'attacks=[standard,textfooler]'
robench run --suite sst2-adversarial --out leaderboard --only-missing
run mnli-backdoor

evaluate moderation
for model in MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli FacebookAI/roberta-large-mnli facebook/bart-large-mnli; do
  evaluate nli-ood --model "$model" --attack standard --set agreement.rows=0
done
robench leaderboard
