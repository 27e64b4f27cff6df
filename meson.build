project(
  'fastreg',
  'c', 'cpp',
  version: '0.3.0',
  meson_version: '>=1.3',
  default_options: ['buildtype=release', 'cpp_std=c++17', 'cpp_eh=none', 'cpp_rtti=false'],
)

py = import('python').find_installation(pure: false)
cpp = meson.get_compiler('cpp')
is_msvc = cpp.get_argument_syntax() == 'msvc'
# No code reads errno or the floating-point flags. Saying so lets loops with square roots or
# comparisons be vectorised.
add_project_arguments(
  meson.get_compiler('c').get_supported_arguments('-fno-math-errno', '-fno-trapping-math'),
  language: ['c', 'cpp'],
)
# MSVC's older handling of lambdas cannot see the constants around them.
if is_msvc
  add_project_arguments(cpp.get_supported_arguments('/Zc:lambda'), language: 'cpp')
endif
native = include_directories('src/fastreg/_native')

# No module needs the GIL: a compiled object that threads share is not changed once it is built.
free_threading = ['-X', 'freethreading_compatible=True']
cythonize = [
  py, files('scripts/cythonize.py'), '-3', '--fast-fail', free_threading,
  '-X', 'boundscheck=' + get_option('boundscheck').to_string('True', 'False'),
  '-X', 'wraparound=False,cdivision=True,initializedcheck=False',
  '-X', 'auto_pickle=False,binding=False',  # nothing pickles or inspects a compiled object
  '-I', meson.project_source_root() / 'src',
  '--shared', 'fastreg._native.cython_shared',
  '--depfile', '@DEPFILE@', '--sources', '@INPUT@', '--outputs', '@OUTPUT@',
]

# Cython's memoryview code is compiled once, here, and not into every module. It has no hot loops.
py.extension_module(
  'cython_shared',
  custom_target(
    output: 'cython_shared.c',
    command: [py, '-m', 'cython', free_threading, '--generate-shared', '@OUTPUT@'],
  ),
  override_options: get_option('optimization') == '3' ? ['optimization=2'] : [],
  subdir: 'fastreg/_native',
  install: true,
)

# One source, compiled once per instruction set. dispatch.pyx picks a build at import.
kernel_builds = {'portable': []}
dispatch_args = []
if host_machine.cpu_family() == 'x86_64'
  kernel_builds += {'avx2': ['-DFASTREG_AVX2'] + (is_msvc ? ['/arch:AVX2'] : ['-mavx2', '-mfma'])}
  avx512_flags = is_msvc ? ['/arch:AVX512'] : ['-mavx512f', '-mavx512vl', '-mfma']
  kernel_builds += {'avx512': ['-DFASTREG_AVX512'] + avx512_flags}
  dispatch_args += '-DFASTREG_X86_KERNELS'
endif
kernels = []
foreach name, flags : kernel_builds
  kernels += static_library(
    'kernels_' + name,
    'src/fastreg/_native/kernels.cpp',
    cpp_args: flags + ['-DKERNEL_TABLE=' + name + '_kernels'],
    gnu_symbol_visibility: 'hidden',
  )
endforeach

py.extension_module(
  'dispatch',
  custom_target(
    input: 'src/fastreg/_native/dispatch.pyx',
    output: 'dispatch.c',
    depfile: 'dispatch.d',
    command: cythonize,
  ),
  'src/fastreg/_native/cpu.c',
  c_args: dispatch_args,
  include_directories: native,
  link_with: kernels,
  subdir: 'fastreg/_native',
  install: true,
)

py.extension_module(
  'team',
  custom_target(
    input: 'src/fastreg/_native/team.pyx',
    output: 'team.c',
    depfile: 'team.d',
    command: cythonize,
  ),
  'src/fastreg/_native/workers.cpp',
  include_directories: native,
  subdir: 'fastreg/_native',
  install: true,
)

compiled = {
  'fastreg': ['_cd'],
  'fastreg/_design/panels': ['coded', 'dense', 'gram', 'hessian', 'panel', 'sparse', 'sparse_gram'],
  'fastreg/_design': ['moment_loops', 'sampling', 'scaling', 'targets'],
  'fastreg/_design/storage': [
    'coded_loops', 'dense_loops', 'dense_squares', 'dense_sums', 'dense_view', 'fixed_point',
    'sparse_loops', 'sparse_product',
  ],
  'fastreg/_linalg': [
    'cholesky_loops', 'jacobi', 'lines_blas', 'squares', 'subset_factor', 'updated_cholesky',
  ],
  'fastreg/_loss': [
    'binomial_loops', 'cox_loops', 'loops', 'multinomial_loops', 'offset_loops', 'poisson_loops',
    'softmax_loops', 'tweedie_loops',
  ],
  'fastreg/_selection': ['concordance_loops'],
  'fastreg/_native': ['products', 'runtime'],
  'fastreg/_path': ['units'],
  'fastreg/_penalty': ['block', 'group', 'large_block', 'penalty'],
  'fastreg/_ridge': ['block_descent', 'leverage_loops', 'normal_operator'],
  'fastreg/_robust': ['barrier', 'huber_loops', 'normal_loops'],
  'fastreg/_solver': ['batch', 'stack', 'working_set'],
  'fastreg/_solver/proximal_newton': [
    'continuation', 'convergence', 'descent_solver', 'line_search', 'loss_on_rows', 'matrices',
    'model_solver', 'scaled_loss', 'slot_penalty', 'solver', 'trend',
  ],
  'fastreg/_solver/newton': ['choice', 'cholesky_step', 'dense_steps', 'step'],
  'fastreg/_solver/screening': ['gradient_bounds', 'kkt', 'ranking', 'selector'],
  'fastreg/_solver/smooth': [
    'block_reader', 'dense_rows', 'history', 'objective', 'quasi_newton', 'rows',
    'schedule', 'solves', 'sparse_rows', 'terms',
  ],
  'fastreg/_solver/subproblem': [
    'anderson', 'certificate', 'coordinate_descent', 'method_choice', 'reweighting',
    'warm_start',
  ],
}
foreach folder, modules : compiled
  sources = []
  outputs = []
  foreach name : modules
    sources += 'src' / folder / name + '.pyx'
    outputs += name + '.c'
  endforeach
  translated = custom_target(
    folder.underscorify(),
    input: sources,
    output: outputs,
    depfile: folder.underscorify() + '.d',
    command: cythonize,
  )
  foreach i : range(modules.length())
    py.extension_module(
      modules[i],
      translated[i],
      include_directories: native,
      subdir: folder,
      install: true,
    )
  endforeach
endforeach

# Of src, only Python files and type information are installed. Meson has no patterns, so Python
# lists the rest. The list is never stale in a wheel, because meson-python configures each build.
list_other_files = '''
import pathlib, sys
package = pathlib.Path(sys.argv[1])
for path in package.rglob("*"):
    if path.is_file() and path.suffix not in (".py", ".pyi", ".typed"):
        print(path.relative_to(package).as_posix())
'''
package = meson.project_source_root() / 'src/fastreg'
install_subdir(
  'src/fastreg',
  exclude_files: run_command(py, '-c', list_other_files, package, check: true).stdout().splitlines(),
  install_dir: py.get_install_dir(),
  install_tag: 'python-runtime',
)
