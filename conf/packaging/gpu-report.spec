# For RHEL 8 and 9 and their rebuilds, with EPEL and CRB. docs/install.md has the commands.
# RHEL 8's fmt, spdlog and libmicrohttpd are too old for the reporter. There the package holds the portable program.
%if 0%{?rhel} == 8
%global portable 1
%global debug_package %{nil}
%endif
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
# For a Slurm that is no RPM: --define "slurm_prefix /opt/slurm"
%global slurm_include %{?slurm_prefix}%{!?slurm_prefix:%{_prefix}}/include
%global slurm_release %(set -- $(grep -hsE '^.define +SLURM_VERSION_NUMBER ' %{slurm_include}/slurm/slurm*.h); [ -z "$3" ] || printf .slurm%%d.%%02d $(($3 >> 16)) $(($3 >> 8 & 255)))
# RHEL has no Chart.js. Without it, the dashboard shows daily usage as a table only.
%bcond_with charts
%global units gpu-report-sync.timer gpu-report-serve.service gpu-report-check.service gpu-report-sample.service
%global add_account getent passwd gpu-report >/dev/null || useradd --system --user-group --home-dir /var/lib/gpu-report --shell /sbin/nologin gpu-report

Name:           gpu-report
Version:        0.2.0
Release:        1%{slurm_release}%{?dist}
Summary:        Which GPUs are free, and who used which
License:        MIT
Source0:        gpu-report-%{version}.tar.gz
%if %{with charts}
Source1:        chart.js-3.9.1.tgz
%endif

BuildRequires:  cmake >= 3.20, make, pkgconf, systemd-rpm-macros, cjson-devel, rapidjson-devel
%if 0%{?portable}
Source2:        gpu-report
BuildRequires:  gcc-toolset-12-gcc-c++, gcc-toolset-12-annobin-plugin-gcc
%else
BuildRequires:  gcc-c++ >= 11, libstdc++-static, gettext, spdlog-devel, fmt-devel, cli11-devel, utf8proc-devel, xxhash-devel
BuildRequires:  libcurl-devel, libmicrohttpd-devel, zlib-devel, libzstd-devel, xz-devel, munge-devel, pam-devel
# These are loaded when they are needed, so rpm cannot see them.
Requires:       libcurl.so.4()(64bit), libmicrohttpd, zlib, libzstd, xz-libs
%endif
# The site's own, and not EPEL's unless the cluster runs that.
%{!?slurm_prefix:BuildRequires:  slurm-devel}
Requires:       pam, tzdata
Requires(pre):  shadow-utils
Recommends:     openssh-clients
Suggests:       munge-libs

%description
The reporter, the dashboard, the sampler and the health checker.

%package plugin
Summary:        Slurm plugin that records which GPUs each job held
Requires(pre):  shadow-utils

%description plugin
The plugin, for compute and submit hosts. It must be built again for each major Slurm release.

%prep
%setup -q %{?with_charts:-a 1}

%build
%if 0%{?portable}
PATH=/opt/rh/gcc-toolset-12/root/usr/bin:$PATH
install -m 755 %{SOURCE2} portable
%endif
%{?set_build_flags}
cmake -S . -B build -DCMAKE_INSTALL_PREFIX=%{_prefix} -DSLURM_INCLUDE_DIR=%{slurm_include} \
    %{?portable:-DGPU_REPORT_REPORTER=OFF -DGPU_REPORT_PROGRAM=$PWD/portable} \
    -DZSH_COMPLETION_DIR=share/zsh/site-functions %{?with_charts:-DCHART_JS=$PWD/package/dist/chart.min.js}
cmake --build build %{?_smp_mflags}

%install
DESTDIR=%{buildroot} cmake --install build
install -d -m 700 %{buildroot}/var/spool/gpu-report

# No scriptlet touches the ledger, or removes the account.
%pre
%{add_account}

%pre plugin
%{add_account}

%preun
%{?systemd_preun:%systemd_preun %{units}}

%postun
%{?systemd_postun_with_restart:%systemd_postun_with_restart gpu-report-serve.service gpu-report-check.service gpu-report-sample.service}

%files
%{_bindir}/gpu-report
%dir %{_prefix}/lib/gpu-report
%{_prefix}/lib/gpu-report/gpu-report-health-check
%{_prefix}/lib/gpu-report/gpu-report-mail
%{_prefix}/lib/sysusers.d/gpu-report.conf
%{_unitdir}/gpu-report-*
%{_mandir}/man1/gpu-report.1*
%{_datadir}/bash-completion/completions/gpu-report
%{_datadir}/zsh/site-functions/_gpu-report
%dir %{_datadir}/gpu-report
%{_datadir}/gpu-report/g*
%{_datadir}/gpu-report/apache-openid-connect.conf
%{_datadir}/gpu-report/ondemand
%{_datadir}/gpu-report/prometheus-alerts.yml
%doc %{_datadir}/doc/gpu-report

%files plugin
%dir %{_prefix}/lib/gpu-report
%{_prefix}/lib/gpu-report/spank_gpu_report.so
%{_prefix}/lib/sysusers.d/gpu-report-plugin.conf
%{_prefix}/lib/tmpfiles.d/gpu-report-plugin.conf
%dir %{_datadir}/gpu-report
%{_datadir}/gpu-report/plugstack.conf
%doc %{_datadir}/doc/gpu-report-plugin
%dir %attr(700, root, root) /var/spool/gpu-report
