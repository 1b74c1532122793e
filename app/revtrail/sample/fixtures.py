"""The invented people and files."""

from revtrail.messages.identities import Identity

MIRA = Identity("Mira Okonkwo", "mira@example.org")
TOBIAS = Identity("Tobias Lindqvist", "tobias@example.org")
PRIYA = Identity("Priya Venkat", "priya@example.org")
ZOE = Identity("Zoë Brändle", "zoe@example.org")
RUOXI = Identity("Lín Ruòxī", "ruoxi@example.org")
HAL = Identity("Hal Brandt", "hal@vendor.example.com")
JENKINS = Identity("Sample Jenkins", "jenkins@example.org")

REPO_NAME = "sample/TensorKernels"
REVIEW_HOST = "review.example.org"

README = """\
# TensorKernels

**This repository is invented**, with all its people, reviews and test results. It shows what Revtrail does with a
history in the style of Arm's ComputeLibrary.

| Kernel | CPU | GPU |
|---|---|---|
| [Pooling](src/cpu/kernels/Pooling.cpp) | yes | yes |
| [Softmax](src/cpu/kernels/Softmax.cpp) | yes | no |
| [MatMul](src/cpu/kernels/MatMul.cpp) | yes | yes |

## Building

```sh
scons -j4 neon=1 validation_tests=1
```
"""
CONTRIBUTING = """\
# Contributing

End every commit message with `Signed-off-by: Your Name <address>`, to certify that you may contribute it.
"""


def render_kernel_source(name: str, settings: dict[str, int]) -> str:
    constants = "".join(f"constexpr int {key} = {value};\n" for key, value in settings.items())
    return f"""\
// Invented sample code.
#include "include/Tensor.h"

namespace kernels
{{
{constants}
Status validate_{name.lower()}(const Tensor &src, const Tensor &dst)
{{
    if (src.shape().empty())
    {{
        return Status::error("{name} needs a tensor with a shape");
    }}
    return src.type() == dst.type() ? Status::ok() : Status::error("The data types differ");
}}

void run_{name.lower()}(const Tensor &src, Tensor &dst, const Window &window)
{{
    for (int x = window.start(); x < window.end(); x += step)
    {{
        dst.store(x, {name.lower()}(src.load(x, step)));
    }}
}}
}} // namespace kernels
"""
