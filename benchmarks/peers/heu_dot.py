"""Time a Paillier scalar product in HEU, in an environment of its own. Prints seconds as JSON.

    python heu_dot.py INPUTS.npz

Both roles run in one process on all cores. Key generation is left out, which favours HEU.
"""

import json
import sys
import time

import numpy as np
from heu import numpy as hnp
from heu import phe

stored = np.load(sys.argv[1])
kit = hnp.setup(phe.SchemaType.ZPaillier, 3072)
x, y = (kit.array(stored[name].tolist()) for name in ("arr_0", "arr_1"))
runs = []
for _ in range(2):
    start = time.perf_counter()
    encrypted = kit.evaluator().sum(kit.evaluator().mul(kit.encryptor().encrypt(x), y))
    product = int(kit.decryptor().decrypt(encrypted))
    runs.append(time.perf_counter() - start)
    if product != stored["expected"]:
        raise SystemExit("HEU gave a wrong answer.")
print(json.dumps([min(runs), 0]))
