"""kubectl etcd. Only its command line is public: any module here may change."""

__version__ = "0.1.0"
